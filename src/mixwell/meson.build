# Users need the Python files, the stubs and the two interface files, but no other source.
list_unwanted = '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
for path in root.rglob("*"):
    wanted = path.suffix in (".py", ".pyi", ".typed") or path.name in ("cython_api.pxd", "mixwell.h")
    if path.is_file() and not wanted:
        print(path.relative_to(root).as_posix())
'''
install_subdir(
  meson.current_source_dir(),
  exclude_files: run_command(
    py, '-c', list_unwanted, meson.current_source_dir(),
    check: true,
  ).stdout().splitlines(),
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)

py.extension_module(
  'cython_api',
  'cython_api.pyx',
  c_args: cc.get_supported_arguments('-Werror=incompatible-pointer-types'),
  dependencies: numpy,
  install: true,
  subdir: 'mixwell',
)

subdir('_core')

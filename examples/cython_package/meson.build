project('robust_mean', 'c', 'cython', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)

# Cython finds an installed mixwell by itself. This finds an editable one too.
locate = 'import pathlib, mixwell; print(pathlib.Path(mixwell.__file__).parents[1])'
site = run_command(py, '-c', locate, check: true).stdout().strip()

py.extension_module(
  'robust_mean',
  'robust_mean.pyx',
  cython_args: ['-I', site],
  dependencies: meson.get_compiler('c').find_library('m', required: false),
  install: true,
)

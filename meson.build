project(
  'mixwell',
  'c',
  'cython',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
gnu = cc.get_id() == 'clang-cl' ? '/clang:' : ''  # what must precede a flag in GCC's spelling

directives = [
  'boundscheck=False',
  'cdivision=True',
  'freethreading_compatible=True',
  'initializedcheck=False',
  'wraparound=False',
]
add_project_arguments(
  '-I', meson.project_source_root() / 'src',
  '--directive=' + ','.join(directives),
  language: 'cython',
)

add_project_arguments('-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION', language: 'c')
# These let loops with selections and square roots vectorise, and reorder no arithmetic.
add_project_arguments(
  cc.get_supported_arguments(gnu + '-fno-math-errno', gnu + '-fno-trapping-math'),
  language: 'c',
)
add_project_dependencies(cc.find_library('m', required: false), language: 'c')

numpy = declare_dependency(
  compile_args: '-I' + run_command(
    py, '-c', 'import numpy; print(numpy.get_include())',
    check: true,
  ).stdout().strip(),
)

subdir('src/mixwell')

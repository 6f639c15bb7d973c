modules = [
  'ascent',
  'assignment',
  'chain',
  'coordinates',
  'dataset',
  'diagnose',
  'dispatch',
  'model',
  'scoring',
  'threads',
  'transition',
]

# Each build of the kernels: the rows in a register strip, and the flags of GCC or Clang.
instruction_sets = {'baseline': [4, []]}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512dq', '-mavx512cd', '-mavx512bw', '-mavx512vl']
  instruction_sets += {
    'avx2': [8, avx2],
    'avx512': [32, avx2 + avx512 + cc.get_supported_arguments('-mprefer-vector-width=512')],
  }
endif

foreach name : modules
  py.extension_module(
    name,
    name + '.pyx',
    c_args: '-DCOMPILER="@0@ @1@"'.format(cc.get_id(), cc.version()),
    dependencies: numpy,
    install: true,
    subdir: 'mixwell/_core',
  )
endforeach

foreach isa, settings : instruction_sets
  py.extension_module(
    'kernels_' + isa,
    'kernels.pyx',
    cython_args: ['--module-name', 'mixwell._core.kernels_' + isa],
    c_args: ['-DSTRIP=@0@'.format(settings[0])] + settings[1],
    install: true,
    subdir: 'mixwell/_core',
  )
endforeach

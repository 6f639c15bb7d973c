modules = [
  'ascent',
  'assignment',
  'chain',
  'coordinates',
  'dataset',
  'diagnose',
  'dispatch',
  'guard',
  'jumper',
  'model',
  'probes',
  'scoring',
  'telescope',
  'threads',
  'transition',
]

# Each build of the kernels: the rows in a register strip, and the compiler's flags.
instruction_sets = {'baseline': [4, []]}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512dq', '-mavx512cd', '-mavx512bw', '-mavx512vl']
  if cc.get_id() == 'msvc'
    avx2 = ['/arch:AVX2']
    avx512 = ['/arch:AVX512']
  elif cc.get_id() == 'gcc' and host_machine.system() == 'windows'
    avx2 += '-Wa,-muse-unaligned-vector-move'  # MinGW does not align the stack for AVX
  endif
  avx512 += cc.get_supported_arguments(gnu + '-mprefer-vector-width=512')
  instruction_sets += {
    'avx2': [8, avx2],
    'avx512': [32, avx2 + avx512],
  }
endif

vector_flags = cc.get_supported_arguments(gnu + '-ffp-contract=fast')
if cc.get_id() == 'gcc'
  # A loop vectorises only if its maths is inlined and its selections have not become jumps.
  vector_flags += cc.get_supported_arguments(
    '-fno-thread-jumps',
    '-fno-tree-loop-distribute-patterns',
    '-fno-loop-unroll-and-jam',
    '--param=max-inline-insns-single=400',
    '--param=inline-unit-growth=400',
    '--param=large-function-growth=1000',
  )
elif cc.get_id().startswith('clang')
  foreach option : [
    # Left as calls, loops keep their flags as masked loads from NULL, which cost 20 times as much.
    '-inlinehint-threshold=10000',
    # A loop over lanes must reach the vectoriser whole, and may need many tests for overlap.
    '-unroll-full-max-count=8',
    '-runtime-memory-check-threshold=32',
  ]
    vector_flags += cc.has_multi_arguments('-mllvm', option) ? ['-mllvm', option] : []
  endforeach
endif

foreach name : modules
  py.extension_module(
    name,
    name + '.pyx',
    c_args: ['-DSTRIP=4', '-DCOMPILER="@0@ @1@"'.format(cc.get_id(), cc.version())],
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
    c_args: ['-DSTRIP=@0@'.format(settings[0])] + settings[1] + vector_flags,
    install: true,
    subdir: 'mixwell/_core',
  )
endforeach

project('cmixture', 'c', default_options: ['buildtype=release', 'warning_level=2'])

py = import('python').find_installation(pure: false)

locate = 'import mixwell; print(mixwell.get_include())'
headers = run_command(py, '-c', locate, check: true).stdout().strip()

py.extension_module('cmixture', 'cmixture.c', c_args: '-I' + headers, install: true)

filter_generator = executable('generate-filter', 'filter/generate.c', 'filter/syscalls.c',
  include_directories: private_include,
  dependencies: dependency('libseccomp', version: '>= 2.5'),
  override_options: ['b_sanitize=none'])
filters = custom_target('filters', output: 'filters.c', command: filter_generator, capture: true)

# What runs inside the namespaces. It needs libcap and nothing else.
inside_sources = [filters, files(
  'control.c',
  'direct/build.c',
  'direct/site.c',
  'inside/build.c',
  'inside/init.c',
  'inside/landlock.c',
  'inside/launch.c',
  'inside/mounts.c',
  'inside/network.c',
  'inside/process.c',
  'inside/rlimits.c',
  'inside/root.c',
  'inside/seal.c',
  'inside/spawner.c',
  'view/arrange.c',
  'view/interpreter.c',
  'view/system.c',
  'view/template.c',
  'view/view.c',
  'view/writable.c',
)]

subdir('monitor')
subdir('network')
supervisor_sources = monitor_sources + network_sources + files(
  'capture.c',
  'diagnose.c',
  'direct/attributes.c',
  'direct/direct.c',
  'direct/family.c',
  'direct/judge.c',
  'direct/stdio.c',
  'feed.c',
  'harvest.c',
  'host.c',
  'intake.c',
  'limits/cgroup2.c',
  'limits/enclosed.c',
  'limits/limits.c',
  'limits/orphans.c',
  'limits/watcher.c',
  'loop.c',
  'main.c',
  'pool.c',
  'program.c',
  'resident.c',
  'run.c',
  'sandbox.c',
  'session/freezer.c',
  'session/session.c',
  'source.c',
  'warm/template.c',
  'workspace.c',
)

launcher_folder = get_option('libdir') / 'libsandbox'
launcher_path = get_option('prefix') / launcher_folder / 'sbx-launcher'
data_folder = get_option('datadir') / 'libsandbox'

runtime = embed.process('runtime/channel.js', 'runtime/channel.py', 'runtime/figures.py',
  'runtime/imports.js', 'runtime/run.js', 'runtime/run.py', 'runtime/session.js', 'runtime/session.py',
  'runtime/session.sh', 'runtime/template.py', 'runtime/warm.js')

# The same half as a shared object, for a warm Python, which was not built with any sanitizer.
template = shared_module('template', 'inside/template.c', inside_sources, common_sources, runtime,
  include_directories: includes, dependencies: dependency('libcap'),
  c_args: ['-ffunction-sections', '-fdata-sections', cc.get_supported_arguments('-fno-sanitize=all')],
  link_args: ['-s', '-Wl,--gc-sections'], gnu_symbol_visibility: 'hidden', name_prefix: '',
  override_options: ['b_sanitize=none'])
runtime = [runtime, custom_target('embedded-template', input: template, output: 'template_so.c',
  command: [embed_script, '@INPUT@'], capture: true)]

launcher_parts = static_library('launcher', inside_sources, supervisor_sources, runtime,
  include_directories: includes,
  c_args: '-DAPPARMOR_PROFILE="@0@"'.format(
    get_option('prefix') / data_folder / 'apparmor' / 'libsandbox'),
  dependencies: dependency('libcap').partial_dependency(compile_args: true), pic: true)
launcher = executable('sbx-launcher', 'limits/cgroup1.c', link_whole: launcher_parts,
  include_directories: includes, link_with: common,
  dependencies: [dependency('libcap'), dependency('libcgroup')],
  install: true, install_dir: launcher_folder)

# The launcher for containers, which starts in any image. Sanitizers rule out a static program.
is_static = get_option('b_sanitize') == 'none'
runner = executable('sbx-runner', 'direct/gvisor.c', 'direct/no_cgroup1.c', link_whole: launcher_parts,
  include_directories: includes, link_with: common,
  dependencies: cc.find_library('cap', static: is_static, required: false, disabler: true),
  link_args: ['-Wl,--wrap=syscall,--wrap=madvise,--wrap=getrandom',
    '-Wl,--wrap=close_range,--wrap=setrlimit64',
    is_static ? ['-static', '-s', '-Wl,--gc-sections'] : []],
  build_by_default: false)

configure_file(input: 'apparmor.in', output: 'libsandbox',
  configuration: {'launcher': launcher_path},
  install_dir: data_folder / 'apparmor')

# The copy that the library carries is written out for every handle, so it goes without symbols.
launcher_image = custom_target('launcher-image', input: launcher, output: 'launcher',
  command: [objcopy, '--strip-all', '@INPUT@', '@OUTPUT@'])
embedded_launcher = custom_target('embedded-launcher', input: launcher_image, output: 'launcher.c',
  command: [embed_script, '@INPUT@'], capture: true)

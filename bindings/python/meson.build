# What goes into the wheel, which takes only what has this tag. `pip install .` comes here.
# The package counts as pure Python, so that one wheel serves every version of Python.
package = import('python').find_installation().get_install_dir(pure: true) / 'libsandbox'
install_subdir('libsandbox', install_dir: package, strip_directory: true,
  exclude_directories: '__pycache__', install_tag: 'wheel')

strip = [objcopy, '--strip-unneeded', '@INPUT@', '@OUTPUT@']
alias_target('wheel',
  custom_target('wheel-library', input: libsandbox, output: 'libsandbox.so.0', command: strip,
    install: true, install_dir: package, install_tag: 'wheel'),
  custom_target('wheel-sbx', input: sbx, output: 'sbx', command: strip,
    install: true, install_dir: get_option('bindir'), install_tag: 'wheel'))

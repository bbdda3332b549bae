broker_sources += [files('image.c', 'jail.c', 'microvm.c', 'qemu.c'), embed.process('init.sh')]
broker_args += '-DHAVE_MICROVM'

monitor_sources = files('call.c', 'events.c', 'exec.c', 'files.c', 'monitor.c', 'resources.c', 'spawn.c')

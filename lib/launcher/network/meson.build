network_sources = files('network.c')

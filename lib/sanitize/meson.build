sanitize_sources = files()
subdir('schema')

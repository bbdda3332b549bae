sanitize_sources += files()

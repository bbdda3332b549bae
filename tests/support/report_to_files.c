/* The sanitizers call these as a program starts. tests/sanitized defines REPORTS as a folder. */
#ifndef REPORTS
#define REPORTS "."
#endif

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
	return "log_path='" REPORTS "/asan'";
}

const char *__ubsan_default_options(void)
{
	return "log_path='" REPORTS "/ubsan':print_stacktrace=1";
}

/* Takes the place of trace.c in a build without eBPF. */
#include "launcher/monitor/trace.h"
#include "util/error.h"

int trace_open(void)
{
	return fail_with(EOPNOTSUPP, "trace: this libsandbox was built without eBPF; install clang "
				     "and libbpf's headers, and build it with -Dtrace=enabled");
}

int trace_start(int proc)
{
	(void)proc;
	return 0;
}

void trace_catch_up(void)
{
}

void trace_stop(void)
{
}

void trace_finish(void)
{
}

/* The seccomp programs, generated at build time from syscalls.c: one for each set of flags. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

enum filter_flag {
	/* No cgroup counts memory, so calls that make memory the watcher cannot see are refused. */
	FILTER_WATCHED = 1 << 0,
	/* Calls that open or change files are stopped for the monitor. */
	FILTER_FILES = 1 << 1,
	/* Stands alone: it may build sandboxes, and has no monitor. */
	FILTER_TEMPLATE = 1 << 2,
	FILTER_PROFILES,
};

#define FILTER_LENGTH_MAX 1024

/* Stands in the programs for the secret that lets init's own execve through unreported. */
#define FILTER_PASS UINT64_C(0x5b5ca1ab1ec0ffee)

struct filter {
	const struct sock_filter *code;
	unsigned short length;
};

extern const struct filter filters[FILTER_PROFILES];

/* The calls that a filter may stop for the monitor; ends with a NULL name. */
extern const struct named_call {
	int number;
	const char *name;
} stopped_calls[];

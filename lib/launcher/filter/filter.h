/* The seccomp programs, generated at build time from syscalls.c: one for each set of flags. */
#pragma once

#include <linux/filter.h>

enum filter_flag {
	/* No cgroup counts memory, so calls that make memory the watcher cannot see are refused. */
	FILTER_WATCHED = 1 << 0,
	FILTER_PROFILES = 1 << 1,
};

struct filter {
	const struct sock_filter *code;
	unsigned short length;
};

extern const struct filter filters[FILTER_PROFILES];

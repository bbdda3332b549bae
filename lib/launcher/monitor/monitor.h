/* Answers the calls that a sandbox's filter stops, from outside it. */
#pragma once

#include "launcher/monitor/spawn.h"
#include "launcher/pool.h"

struct monitor {
	struct watch watch;
	const struct sandbox *sandbox;
	const struct spawn_list *spawn;
};

int monitor_start(struct monitor *monitor, const struct sandbox *sandbox,
		  const struct spawn_list *spawn);

/* Takes one that was started, or all zeroes. Calls that come later wait unanswered. */
void monitor_stop(struct monitor *monitor);

/* What the run in hand attempted. Each new event goes to the host at once; repeats are counted. */
#pragma once

#include "policy/policy.h"
#include "protocol/frame.h"

/* What becomes of an attempt under `report`, `enforce` and `strict`. */
enum severity {
	SEVERITY_NOTE,	/* noted, noted, noted */
	SEVERITY_MILD,	/* denied, denied, killed */
	SEVERITY_GRAVE, /* denied, killed, killed */
};

/* `on_violation` must kill the sandbox, and leave freeing anything for later. */
void events_start(uint32_t job, const struct policy *policy, void (*on_violation)(void));

/* Reports an event, whose detail may hold any bytes. Gives true if the sandbox has been killed. */
bool event_report(enum event_kind kind, enum severity severity, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Queues the counts of repeats. */
void events_finish(void);

/* From here until the next start, events are ignored. */
void events_free(void);

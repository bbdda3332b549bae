/* The job in hand, from its first frame to its verdict. There is one at a time. */
#pragma once

#include "launcher/monitor/spawn.h"
#include "protocol/frame.h"

void run_open(const struct policy *policy, const struct view *view, const struct spawn_list *spawn);

/* Takes any frame that belongs to a job. A failure ends that job alone, and goes to the host. */
void run_take(const struct frame *frame);

/* Drops the job in hand, if any, without a verdict. */
void run_drop(void);

/* Carries one job at a time between the host and a sandbox, and sees that it gets its answer. */
#pragma once

#include "broker/wakeup.h"

/* Whether there is room for more of the host's frames. */
bool relay_has_room(void);
void relay_take(const struct frame *frame);

void relay_plan(struct wakeup *wakeup);
void relay_turn(void);
void relay_close(void);

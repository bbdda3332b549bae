/* The sandboxes that are kept ready, with the handle's limits. */
#pragma once

#include "broker/remote.h"
#include "broker/wakeup.h"

/* Orders the first. Once it is ready the host is told so, or else why not. */
int stock_open(void);

/* Gives a sandbox with a job's limits, which may still be starting. */
int stock_take(const struct policy *job, struct remote **taken);

/* Lets the stock be filled up again, no sooner than `delay` from now. */
void stock_refill(uint64_t delay);

void stock_plan(struct wakeup *wakeup);
void stock_turn(void);
void stock_close(void);

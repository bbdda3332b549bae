/* Work that the supervisor needs done inside a sandbox's network namespace. */
#pragma once

/*
 * Calls `work` with every capability over that namespace, and with the caller's memory and fds.
 * Gives its result. The caller stands still meanwhile, so `work` must not wait for anything.
 */
int visit_namespace(int namespace, int (*work)(void *context), void *context);

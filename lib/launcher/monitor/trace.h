/*
 * The `trace` option: eBPF notes every exec, open and connect of the job in hand. Until trace_open
 * has succeeded, the other functions do nothing.
 */
#pragma once

/* Loads libbpf and the programs, and attaches them for the launcher's life. */
int trace_open(void);

/* Aims them at the sandbox that has this proc file system. */
int trace_start(int proc);

/* Reports some or all of what has been recorded so far. */
void trace_catch_up(void);

/* Stops recording, if it has not stopped already. */
void trace_stop(void);

/* Stops recording, and reports the rest. */
void trace_finish(void);

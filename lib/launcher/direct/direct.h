/* The supervisor's part in sandboxes that have no namespaces of their own. */
#pragma once

#include "launcher/direct/site.h"
#include "launcher/monitor/call.h"
#include "launcher/sandbox.h"

/* Chooses the boundary, adapts the handle's policy to it, and builds the view. */
int direct_open(bool enclosed);

/* The flags that its filter needs. */
unsigned direct_filter_flags(void);

/* RLIMIT_NPROC counts all of the user's processes, so it can only back the real limit up. */
uint64_t direct_process_allowance(uint64_t processes);

/* These take the /proc folder of an init. The second stops all its descendants. */
int direct_check_visible(int init);
void direct_halt(int init);

/* Whether a direct sandbox that no cgroup holds has more processes and threads than it may. */
bool direct_is_overrun(const struct sandbox *sandbox);

/* each_process() for the descendants of the init whose /proc folder this is. */
void each_descendant(int init, void (*visit)(int process, int pid, void *context), void *context);

/* Whether a pid, or a thread's id, belongs to a descendant of that init. */
bool is_descendant(int init, long pid);

/* Whether a call names a process, as kill does. */
bool is_aimed_call(int number);

/* Gives false for a call that the other judges deal with. */
bool direct_judge(const struct sandbox *sandbox, const struct call *call, int *answer);

/* For direct_judge: changes of a file's mode or times, which Landlock does not cover. */
bool is_attribute_call(int number);
int judge_attributes(const struct sandbox *sandbox, const struct call *call);

/* Gives a socket that leads to stdin and stdout, and points those at /dev/null. */
int stdio_as_socket(void);

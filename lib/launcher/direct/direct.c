#include "launcher/direct/direct.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/syscall.h>

#include "launcher/filter/filter.h"
#include "launcher/handle.h"
#include "launcher/inside/inside.h"
#include "util/cleanup.h"
#include "util/io.h"
#include "util/path.h"

#define HALT_ROUNDS 20
#define LANDLOCK_WITH_TRUNCATION 3

static bool provider_is(const char *name)
{
	return equal(
		options[OPTION_PROVIDER].choices[policy_number(&handle.policy, OPTION_PROVIDER)],
		name);
}

/* Linux has known this question since 4.14, and any kernel that the launcher runs on says yes. */
static int look_for_gvisor(void)
{
	static const enum option_id watching[] = { OPTION_MONITOR, OPTION_WATCH_FILES,
						   OPTION_SPAWN };

	site.in_gvisor = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0,
				 &(uint32_t){ SECCOMP_RET_USER_NOTIF }) < 0 &&
			 errno == EINVAL;
	for (size_t i = 0; site.in_gvisor && i < ARRAY_SIZE(watching); i++)
		if (options[watching[i]].kind == KIND_SWITCH
			    ? policy_number(&handle.policy, watching[i])
			    : policy_has(&handle.policy, watching[i]))
			return fail_with(EOPNOTSUPP,
					 "%s: gVisor cannot report a program's calls; leave it "
					 "out, or choose another `runtime`",
					 options[watching[i]].key);
	return 0;
}

/* Interpreters are the image's, found on its PATH, and the cgroups are the engine's. */
static int open_enclosed(void)
{
	const char *search = getenv("PATH");

	TRY(look_for_gvisor());
	for (const struct language *language = languages; language < languages + LANGUAGE_COUNT;
	     language++)
		if (language->option >= 0 && !policy_has(&handle.policy, language->option))
			TRY(policy_set(&handle.policy, language->option, language->program));
	TRY(policy_set(&handle.policy, OPTION_CGROUP, "none"));
	TRY(policy_set(&handle.policy, OPTION_PREPARE, "0"));
	TRY(view_build(&handle.view, &handle.policy));
	if (search)
		handle.view.search_path = (char *)search;
	return 0;
}

/* Landlock's rights only add up along a path. */
static int check_showable(const struct view *view, const struct view_entry *entry)
{
	if (!entry->in_place)
		return fail_with(EOPNOTSUPP,
				 "provider: landlock cannot show %s under another name; drop the "
				 ":AS, or use native",
				 entry->source);
	for (size_t i = view->first_chosen; entry->kind == ENTRY_READ && i < view->count; i++)
		if (view->entry[i].kind == ENTRY_WRITE &&
		    path_within(entry->source, view->entry[i].source))
			return fail_with(EOPNOTSUPP,
					 "provider: landlock cannot keep %s read-only within the "
					 "writable %s; move it, or use native",
					 entry->source, view->entry[i].source);
	return site_check_source(entry->source);
}

static int open_exposed(void)
{
	if (policy_number(&handle.policy, OPTION_MONITOR) == MONITOR_STRICT)
		return fail_with(EOPNOTSUPP,
				 "monitor: the landlock provider cannot watch files, as strict "
				 "does; choose enforce, or another `provider`");
	if (landlock_version() < LANDLOCK_VERSION_MIN)
		return fail_with(EOPNOTSUPP,
				 "provider: landlock needs Linux 5.19 or later, booted with "
				 "landlock in its lsm= list, and its system calls allowed");
	TRY(view_build(&handle.view, &handle.policy));
	for (size_t i = handle.view.first_chosen; i < handle.view.count; i++)
		if (entry_is_mount(&handle.view.entry[i]))
			TRY(check_showable(&handle.view, &handle.view.entry[i]));
	return 0;
}

static int open_mounted(void)
{
	TRY(view_build(&handle.view, &handle.policy));
	TRY(view_arrange(&handle.view));
	return policy_number(&handle.policy, OPTION_WARM)
		       ? view_check_template(&handle.view, &handle.policy)
		       : 0;
}

int direct_open(bool enclosed)
{
	site.boundary = enclosed		  ? BOUNDARY_ENGINE
			: provider_is("landlock") ? BOUNDARY_LANDLOCK
						  : BOUNDARY_NAMESPACES;
	if (!site_is_direct())
		return open_mounted();
	return enclosed ? open_enclosed() : open_exposed();
}

unsigned direct_filter_flags(void)
{
	const unsigned always = FILTER_WATCHED | FILTER_SHARED_PIDS;

	if (site.boundary == BOUNDARY_LANDLOCK)
		return always | FILTER_EXPOSED | FILTER_NO_IP |
		       (landlock_version() < LANDLOCK_WITH_TRUNCATION ? FILTER_OLD_LANDLOCK : 0);
	/* Some clusters ignore network policies. */
	return site_is_direct() ? always | (provider_is("kubernetes") ? FILTER_NO_IP : 0) : 0;
}

uint64_t direct_process_allowance(uint64_t processes)
{
	char text[128];

	if (!site_is_direct())
		return processes;
	read_text_at(AT_FDCWD, "/proc/loadavg", text, sizeof(text));

	/* The machine's total, with as much again for what its user starts during the run. */
	const char *total = strchr(text, '/');

	return 2 * (processes + (total ? strtoull(total + 1, NULL, 10) : 0));
}

static void count_threads(int process, int pid, void *context)
{
	char status[4096];

	(void)pid;
	read_text_at(process, "status", status, sizeof(status));
	*(uint64_t *)context += text_field(status, "Threads:");
}

int direct_check_visible(int init)
{
	char status[512];

	read_text_at(init, "status", status, sizeof(status));
	return text_field(status, "Pid:")
		       ? 0
		       : fail_with(EACCES, "provider: /proc hides processes (hidepid), so a "
					   "sandbox's cannot be watched; use native");
}

static void stop_process(int process, int pid, void *context)
{
	(void)pid;
	syscall(SYS_pidfd_send_signal, process, SIGSTOP, NULL, 0);
	++*(uint64_t *)context;
}

/* Killing alone would make room for a tree that keeps forking. */
void direct_halt(int init)
{
	uint64_t before = 0;

	for (int round = 0; round < HALT_ROUNDS; round++) {
		uint64_t count = 0;

		each_descendant(init, stop_process, &count);
		if (count == before)
			break;
		before = count;
	}
}

bool direct_is_overrun(const struct sandbox *sandbox)
{
	uint64_t tasks = 0;

	if (site_is_direct() && limits_limiter()->layer == LAYER_WATCHER)
		each_descendant(sandbox->fd[SANDBOX_PROC], count_threads, &tasks);
	return tasks > sandbox->group.limits.processes;
}

/* Set-up without namespaces: what the spawner and each init do in place of building a root. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/inside/inside.h"
#include "util/cleanup.h"
#include "util/io.h"

int become_user(const struct identity *identity)
{
	if (setgroups(0, NULL) < 0 || setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
	    setresuid(identity->uid, identity->uid, identity->uid) < 0)
		return fail_errno("identity: become user %u", identity->uid);
	return 0;
}

int adopt_orphans(void)
{
	int children = open(site.in_gvisor ? "/dev/null" : "/proc/thread-self/children",
			    O_RDONLY | O_CLOEXEC);

	if (children < 0 || (!site.in_gvisor && prctl(PR_SET_CHILD_SUBREAPER, 1) < 0))
		return fail_errno(
			"init: list its children, which needs /proc and CONFIG_PROC_CHILDREN");
	return children;
}

static bool kill_younger(void)
{
	auto_buffer struct buffer pids = { 0 };

	list_younger(getpid(), &pids);
	for (size_t i = 0; i < pids.size / sizeof(long); i++)
		kill(((long *)pids.data)[i], SIGKILL);
	return pids.size;
}

/* Each death hands this process more orphans. A pid is safe to signal until it has been reaped. */
void kill_descendants(int children, uint64_t pass)
{
	char list[4096];

	while (site.in_gvisor && kill_younger())
		while (waitpid(-1, NULL, __WALL | WNOHANG) > 0)
			continue;
	do {
		read_text(children, list, sizeof(list));
		for (char *at = list, *end; *at; at = end) {
			long pid = strtol(at, &end, 10);

			if (pid <= 0 || *end != ' ')
				break;
			syscall(SYS_kill, pid, SIGKILL, 0, pass);
		}
		while (waitpid(-1, NULL, __WALL | WNOHANG) > 0)
			continue;
	} while (waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
		 usleep(50) == 0);
}

static int check_access(const struct view_entry *entry)
{
	bool writes = entry->kind == ENTRY_WRITE;

	if (entry->kind < ENTRY_READ || access(entry->source, writes ? W_OK : R_OK) == 0)
		return 0;
	return fail_with(errno,
			 "landlock: programs run as user %u, who cannot %s %s: %m; open it, and "
			 "the folders above it, to others",
			 geteuid(), writes ? "write to" : "read", entry->source);
}

int direct_prepare(const struct view *view, const struct identity *identity)
{
	if (identity->changes)
		TRY(become_user(identity));
	if (site.boundary == BOUNDARY_ENGINE)
		return 0;

	TRY(site_claim_base());
	for (size_t i = view->first_chosen; i < view->count; i++)
		TRY(check_access(&view->entry[i]));
	return 0;
}

static int store_script(const struct view_entry *entry, uint64_t id)
{
	auto_buffer struct buffer path = { 0 };
	auto_buffer struct buffer text = { 0 };

	TRY(site_translate(id, entry->target, &path));
	TRY(site_translate(id, entry->source, &text));

	auto_close int file = open(path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	return file < 0 || write_all(file, text.data, text.size - 1) < 0
		       ? fail_errno("store %s", path.data)
		       : 0;
}

/* If the container runs out of memory, the kernel should pick a program and spare the runner. */
static void volunteer_for_oom(void)
{
	/* Else its /proc files are root's. No program runs yet, and sealing undoes it. */
	prctl(PR_SET_DUMPABLE, 1);
	write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
}

int direct_build(const struct view *view, uint64_t id, int *fd)
{
	static const char *const folders[] = { "work", "home", "code", "tmp", "runtime" };
	auto_buffer struct buffer scratch = { 0 };

	if (site.boundary == BOUNDARY_ENGINE)
		volunteer_for_oom();
	TRY(site_translate(id, SCRATCH_PATH, &scratch));
	if ((site.boundary == BOUNDARY_LANDLOCK && mkdir(scratch.data, 0700) < 0) ||
	    chdir(scratch.data) < 0)
		return fail_errno("enter the scratch space, %s", scratch.data);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (mkdir(folders[i], 0755) < 0)
			return fail_errno("make %s/%s", scratch.data, folders[i]);
	for (size_t i = 0; i < view->first_chosen; i++)
		if (starts_with(view->entry[i].target, RUNTIME_PATH))
			TRY(store_script(&view->entry[i], id));
	fd[SANDBOX_SCRATCH] = fd[SANDBOX_SCRATCH_SETTINGS] = open(".", O_PATH | O_CLOEXEC);
	fd[SANDBOX_PROC] = open("/proc/self", O_PATH | O_CLOEXEC);
	fd[SANDBOX_ROOT] = open("/", O_PATH | O_CLOEXEC);
	if (fd[SANDBOX_SCRATCH] < 0 || fd[SANDBOX_PROC] < 0 || fd[SANDBOX_ROOT] < 0 ||
	    chdir("work") < 0)
		return fail_errno("open the scratch space");
	return 0;
}

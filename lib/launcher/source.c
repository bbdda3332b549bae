#include "launcher/source.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "launcher/capability.h"
#include "launcher/loop.h"
#include "util/cleanup.h"
#include "util/io.h"

/* The start of a range that neither distributions nor systemd hand out. */
#define SPARE_IDS 0x70000000
#define NOBODY 65534

static struct identity on_host;
static struct watch watch;
static int channel = -1;
static pid_t spawner;

static bool is_mapped(const char *map, unsigned long id)
{
	char text[4096];

	read_text_at(AT_FDCWD, map, text, sizeof(text));
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		unsigned long first = strtoul(line, &line, 10);

		strtoul(line, &line, 10);
		if (id >= first && id - first < strtoul(line, NULL, 10))
			return true;
	}
	return false;
}

/*
 * A program never runs as root. It gets an id that only its launcher uses, so that it shares no
 * per-user kernel quota; a container that lacks such ids still has nobody.
 */
static int choose_identity(void)
{
	const unsigned candidates[] = { SPARE_IDS + getpid(), NOBODY };
	struct stat kernel;

	on_host = (struct identity){ .uid = geteuid(), .gid = getegid() };
	if (on_host.uid != 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		unsigned id = candidates[i];

		if (is_mapped("/proc/self/uid_map", id) && is_mapped("/proc/self/gid_map", id)) {
			on_host = (struct identity){ .uid = id, .gid = id, .changes = true };
			return 0;
		}
	}
	/* An ordinary user who is called root in a namespace does not own the kernel's files. */
	if (stat("/proc/version", &kernel) == 0 && kernel.st_uid != 0)
		return 0;
	return fail_with(EINVAL,
			 "identity: this user namespace maps no user but the machine's root; "
			 "map user and group 65534 as well");
}

/* Root that may not read other users' memory, as in a container, must be the program's user. */
static int settle_on_host(void)
{
	if (site.boundary == BOUNDARY_LANDLOCK)
		site_remove_orphans();
	if (on_host.changes && !has_capability(CAP_SYS_PTRACE)) {
		TRY(become_user(&on_host));
		on_host.changes = false;
	}
	return site.boundary == BOUNDARY_LANDLOCK ? site_make_base(on_host.uid, on_host.gid) : 0;
}

int source_start(const struct view *view)
{
	const uint64_t flags = site_is_direct() ? 0 : CLONE_NEWNS | CLONE_NEWPID;
	auto_close int pidfd = -1;
	int pair[2];
	char path[32];

	TRY(choose_identity());
	if (site_is_direct())
		TRY(settle_on_host());
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno("launcher: make a socket pair");
	channel = pair[0];

	auto_close int theirs = pair[1];
	struct identity inner = on_host;

	/* Root keeps its rights over the host's mounts where it has them; others need a namespace.
	 */
	inner.can_idmap = true;
	spawner = on_host.changes || site_is_direct() ? clone_process(flags, -1, &pidfd) : -1;
	if (spawner < 0 && site_is_direct())
		return fail_errno("launcher: start the spawner");
	if (spawner < 0) {
		inner = (struct identity){ SANDBOX_ID, SANDBOX_ID, on_host.changes, false };
		spawner = clone_process(flags | CLONE_NEWUSER, -1, &pidfd);
	}
	if (spawner == 0)
		spawner_main(theirs, view, &inner);
	if (spawner < 0)
		return fail_errno("namespaces: create a user namespace");
	if (!inner.can_idmap) {
		snprintf(path, sizeof(path), "/proc/%d", spawner);

		auto_close int process = open(path, O_PATH | O_CLOEXEC);

		TRY(map_ids(process, &inner, &on_host));
	}
	return control_send(channel, &(struct control){ .type = CONTROL_MAPPED });
}

int source_await(void (*on_death)(void *owner))
{
	struct control serving;

	TRY(control_expect(channel, CONTROL_SERVING, &serving));
	watch.call = on_death;
	return watch_set(&watch, channel, EPOLLIN);
}

int source_request(const struct control *request)
{
	return control_send(channel, request);
}

void source_act_as_program(bool on)
{
	if (!on_host.changes)
		return;
	setfsgid(on ? on_host.gid : getegid());
	setfsuid(on ? on_host.uid : geteuid());
}

void source_stop(void)
{
	if (spawner <= 0)
		return;
	/* Closing the socket is enough where root lacks CAP_KILL, and lets a direct spawner clean
	 * up. */
	watch_stop(&watch);
	close_fd(&channel);
	if (!site_is_direct())
		kill(spawner, SIGKILL);
	waitpid(spawner, NULL, 0);
}

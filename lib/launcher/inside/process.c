/* New processes in new namespaces. */
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/inside/inside.h"
#include "util/io.h"

pid_t clone_process(uint64_t flags, int cgroup, int *pidfd)
{
	struct clone_args arguments = { .flags = flags | CLONE_PIDFD | CLONE_INTO_CGROUP,
					.pidfd = (uintptr_t)pidfd,
					.exit_signal = SIGCHLD,
					.cgroup = cgroup };

	/* Container engines' filters refuse clone3, so it is kept for what only it can do. */
	if (cgroup >= 0)
		return syscall(SYS_clone3, &arguments, sizeof(arguments));
	return syscall(SYS_clone, flags | CLONE_PIDFD | SIGCHLD, NULL, pidfd, NULL, NULL);
}

int map_ids(int process, const struct identity *inner, const struct identity *outer)
{
	/* Without privilege, the kernel takes a gid_map only once setgroups is denied. */
	if ((!outer->changes && write_text_at(process, "setgroups", "deny") < 0) ||
	    write_text_at(process, "uid_map", "%u %u 1", inner->uid, outer->uid) < 0 ||
	    write_text_at(process, "gid_map", "%u %u 1", inner->gid, outer->gid) < 0)
		return fail_errno("namespaces: map the user and group");
	return 0;
}

int keep_only(int socket)
{
	const int place = STDERR_FILENO + 1;

	if ((socket != place && dup3(socket, place, O_CLOEXEC) < 0) ||
	    close_range(place + 1, ~0U, 0) < 0)
		control_fail(socket, fail_errno("launcher: close inherited files"));
	return place;
}

/*
 * The spawner is PID 1 of a namespace that holds every sandbox of its launcher, so the kernel ends
 * them all when it exits. It never sees a job, so no init inherits one.
 */
#include <sched.h>
#include <signal.h>
#include <sys/capability.h>

#include "launcher/inside/inside.h"
#include "util/cleanup.h"

/* The cgroup namespace comes later, once init is in its group. */
#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

static int orphans = -1;

/*
 * What is left lets it make user namespaces where only administrators may, clone into a cgroup
 * that root made, and map a user who is 0 here.
 */
static int shed_capabilities(void)
{
	static const cap_value_t useful[] = { CAP_SYS_ADMIN, CAP_DAC_OVERRIDE, CAP_SETFCAP };
	cap_t held = cap_get_proc(), kept = cap_init();
	int status = held && kept ? 0 : -1;

	for (size_t i = 0; status == 0 && i < ARRAY_SIZE(useful); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(held, useful[i], CAP_PERMITTED, &value);
		cap_set_flag(kept, CAP_PERMITTED, 1, &useful[i], value);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &useful[i], value);
	}
	if (status < 0 || cap_set_proc(kept) < 0)
		status = fail_errno("capabilities: reduce the spawner's");
	cap_free(held);
	cap_free(kept);
	return status;
}

/* Without a PID namespace, nothing goes by itself. */
static _Noreturn void leave(void)
{
	if (site_is_direct()) {
		signal(SIGCHLD, SIG_DFL);
		kill_descendants(orphans, 0);
	}
	if (site.boundary == BOUNDARY_LANDLOCK)
		wipe(site.base);
	_exit(0);
}

/* Gives false in a forked interpreter. */
static bool spawn(const struct control *request, const struct view *view,
		  const struct identity *identity)
{
	struct control born = { .type = CONTROL_BORN, .fd_count = 1 };
	int socket = request->fd[0];
	pid_t pid = clone_process(site_is_direct() ? 0 : NAMESPACES,
				  request->fd_count > 1 ? request->fd[1] : -1, born.fd);

	if (pid == 0) {
		init_main(socket, view, identity, request->number);
		return false;
	}
	if (pid < 0) {
		control_report(socket, fail_errno("namespaces: create a sandbox's"));
		return true;
	}
	if (control_send(socket, &born) < 0)
		kill(pid, SIGKILL);
	control_close_fds(&born);
	return true;
}

void spawner_serve(int socket, const struct view *view, const struct identity *identity)
{
	struct control request;

	while (control_receive(socket, &request) == 0) {
		if (request.type == CONTROL_WIPE)
			wipe(request.text);
		else if (!spawn(&request, view, identity))
			return;
		control_close_fds(&request);
	}
	leave();
}

static int prepare(int socket, const struct view *view, const struct identity *identity)
{
	struct control mapped;

	TRY(control_expect(socket, CONTROL_MAPPED, &mapped));
	if (site_is_direct()) {
		TRY(orphans = adopt_orphans());
		TRY(direct_prepare(view, identity));
	} else {
		TRY(root_build(view, identity));
		TRY(shed_capabilities());
	}
	signal(SIGCHLD, SIG_IGN);
	return control_send(socket, &(struct control){ .type = CONTROL_SERVING });
}

void spawner_main(int socket, const struct view *view, const struct identity *identity)
{
	socket = keep_only(socket);

	int status = prepare(socket, view, identity);

	if (status < 0) {
		control_report(socket, status);
		leave();
	}
	spawner_serve(socket, view, identity);
	_exit(1);
}

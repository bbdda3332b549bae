/* PID 1: sets the sandbox up, starts the program, reaps, and reports how the program ended. */
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/inside/inside.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/path.h"

struct program {
	struct control job;
	char **arguments, **variables, **executables;
	uint64_t pass; /* lets its own execve go unreported, which saves a round trip */
};

static int set_up(int socket, const struct view *view, const struct identity *outer,
		  const uint64_t *spawn, uint64_t *pass)
{
	struct control ready = { .type = CONTROL_READY, .fd_count = SANDBOX_FD_COUNT };
	struct control request;

	if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || setsid() < 0)
		return fail_errno("init: start a session");
	if (getrandom(pass, sizeof(*pass), GRND_INSECURE) < 0)
		return fail_errno("init: pick a pass");
	TRY(sandbox_build(view, outer, spawn, &ready));
	TRY(control_expect(socket, CONTROL_SEAL, &request));
	TRY(sandbox_seal(view, &request, *pass, &ready));
	TRY(control_send(socket, &ready));
	keep_only(socket);
	return 0;
}

static char **split(char **text, size_t count)
{
	char **list = calloc(count + 1, sizeof(*list));

	for (size_t i = 0; list && i < count; i++) {
		list[i] = *text;
		*text += strlen(*text) + 1;
	}
	return list;
}

static int receive_program(int socket, struct program *program)
{
	const uint64_t *job = program->job.number;

	TRY(control_expect(socket, CONTROL_EXEC, &program->job));

	char *text = malloc(job[EXEC_BYTES]);

	if (!text)
		return fail_memory();
	TRY(control_receive_blob(socket, text, job[EXEC_BYTES]));
	program->arguments = split(&text, job[EXEC_ARGUMENTS]);
	program->variables = split(&text, job[EXEC_VARIABLES]);
	program->executables = split(&text, job[EXEC_EXECUTABLES]);
	return program->arguments && program->variables && program->executables ? 0 : fail_memory();
}

/* Searches the program's own PATH, as a shell would. Returns only on failure. */
static int execute(const struct program *program)
{
	const char *name = program->arguments[0];
	const char *search = "";
	char path[PATH_MAX];
	int cause = ENOENT;

	for (char **variable = program->variables; *variable && !strchr(name, '/'); variable++)
		if (starts_with(*variable, "PATH="))
			search = *variable + strlen("PATH=");
	do {
		int size = strcspn(search, ":");

		TRY(path_format(path, "%.*s%s%s", size, search, size ? "/" : "", name));
		if (access(path, X_OK) == 0) {
			if (*program->executables)
				TRY(landlock_limit_exec(path, program->executables));
			syscall(SYS_execve, path, program->arguments, program->variables,
				program->pass);
		}
		if (errno != ENOENT && errno != ENOTDIR)
			cause = errno;
		search += size;
	} while (*search++);
	errno = cause;
	return fail_with(cause, "cannot execute '%.200s' in the sandbox: %m%s", name,
			 cause == ENOENT ? "; show it, and what it loads, with `read`" : "");
}

static pid_t start(int socket, const struct program *program)
{
	static volatile int status;

	TRY(rlimits_apply(program->job.number));

	/* Sharing memory until the exec saves copying page tables, and brings the error back. */
	pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (pid == 0) {
		status = execute(program); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(127);
	}
	if (pid < 0)
		return fail_errno("init: start the program");
	TRY(status);
	/* The program alone holds its stdio now, so that closing it has the usual effect. */
	close_range(0, socket - 1, 0);
	return pid;
}

/* The run ends with its main process. Nothing else is alive by the time that is reported. */
static void see_out(int socket, pid_t program)
{
	struct rusage usage;
	int status = 0;

	while (waitpid(-1, &status, __WALL) != program)
		continue;
	if (waitpid(-1, NULL, __WALL | WNOHANG) >= 0) {
		kill(-1, SIGKILL);
		while (waitpid(-1, NULL, __WALL) >= 0 || errno == EINTR)
			continue;
	}
	getrusage(RUSAGE_CHILDREN, &usage);

	uint64_t cpu = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
		       usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;

	control_send(socket,
		     &(struct control){ .type = CONTROL_ENDED,
					.number = { status, cpu, usage.ru_maxrss * 1024 } });
}

void init_main(int socket, const struct view *view, const struct identity *outer,
	       const uint64_t *spawn)
{
	struct program program;

	socket = keep_only(socket);

	int status = set_up(socket, view, outer, spawn, &program.pass);

	if (status >= 0)
		status = receive_program(socket, &program);
	if (status >= 0)
		status = start(socket, &program);
	if (status < 0)
		control_fail(socket, status);
	see_out(socket, status);
	/* Exiting tears the namespaces down, which can wait until the result has been delivered. */
	control_receive(socket, &program.job);
	_exit(0);
}

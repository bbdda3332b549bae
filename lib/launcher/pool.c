#include "launcher/pool.h"

#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "launcher/filter/filter.h"
#include "launcher/source.h"
#include "util/cleanup.h"
#include "util/clock.h"

/* Building and removing wait this long, so as not to take the CPU from a short run or its host. */
#define PAUSE_AFTER_START (3 * MILLISECOND)
#define PAUSE_AFTER_END MILLISECOND

#define REMOVAL_PATIENCE_MS 2000

static const struct policy *handle;
static struct sandbox *waiting; /* oldest first */
static struct sandbox *retired;
static struct timer chores;

static void unlink_from(struct sandbox **list, struct sandbox *sandbox)
{
	while (*list && *list != sandbox)
		list = &(*list)->next;
	if (*list)
		*list = sandbox->next;
	sandbox->next = NULL;
}

static void kill_process(int process, int pid, void *context)
{
	(void)pid, (void)context;
	syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
}

/* Init's death ends the rest, but it needs a turn on the CPU for that, as they all do to die. */
void sandbox_kill(struct sandbox *sandbox)
{
	struct limits unthrottled = sandbox->group.limits;

	kill_process(sandbox->pidfd, 1, NULL);
	each_process(sandbox->fd[SANDBOX_PROC], kill_process, NULL);
	unthrottled.cpus = unthrottled.io_rate = UNLIMITED;
	group_apply(&sandbox->group, &unthrottled);
}

/* Init exits when its socket closes. */
static void let_go(struct sandbox *sandbox)
{
	watch_stop(&sandbox->watch);
	for (int i = 0; i < SANDBOX_FD_COUNT; i++)
		close_fd(&sandbox->fd[i]);
	close_fd(&sandbox->control);
	network_close(take_pointer(sandbox->network));
}

static bool try_remove(struct sandbox *sandbox)
{
	watch_stop(&sandbox->watch);
	close_fd(&sandbox->pidfd);
	if (group_remove(&sandbox->group) == -EBUSY)
		return false;
	unlink_from(&retired, sandbox);
	free(sandbox);
	return true;
}

static void schedule_chores(uint64_t delay)
{
	if (!chores.due || chores.due > clock_now() + delay)
		timer_set(&chores, delay);
}

static void on_gone(void *owner)
{
	if (!try_remove(owner))
		schedule_chores(10 * MILLISECOND);
}

static void clear_retired(void)
{
	for (struct sandbox *sandbox = retired, *next; sandbox; sandbox = next) {
		next = sandbox->next;
		if (sandbox->watch.events)
			continue;
		let_go(sandbox);
		sandbox->watch.call = on_gone;
		if (sandbox->pidfd < 0 || watch_set(&sandbox->watch, sandbox->pidfd, EPOLLIN) < 0)
			on_gone(sandbox);
	}
}

void pool_retire(struct sandbox *sandbox)
{
	watch_stop(&sandbox->watch);
	unlink_from(&waiting, sandbox);
	sandbox->next = retired;
	retired = sandbox;
	schedule_chores(PAUSE_AFTER_END);
}

static bool is_ready(const struct sandbox *sandbox)
{
	return sandbox->layers && sandbox->pidfd >= 0;
}

/* Takes the next message of a sandbox's birth. The spawner's and init's come in either order. */
static int advance(struct sandbox *sandbox)
{
	struct control message;
	struct usage usage;

	TRY(control_receive(sandbox->control, &message));
	if (message.type == CONTROL_BORN && message.fd_count == 1) {
		sandbox->pidfd = message.fd[0];
		return 0;
	}
	if (message.type != CONTROL_READY || message.fd_count < SANDBOX_FD_COUNT) {
		control_close_fds(&message);
		return fail_with(EPROTO, "launcher: a set-up message came out of turn");
	}
	memcpy(sandbox->fd, message.fd, sizeof(sandbox->fd));
	TRY(network_open(&sandbox->network, message.fd + SANDBOX_FD_COUNT,
			 message.fd_count - SANDBOX_FD_COUNT));
	sandbox->layers = message.number[0] | BIT(limits_limiter()->layer);
	sandbox->group.proc = sandbox->fd[SANDBOX_PROC];
	sandbox->group.scratch = sandbox->fd[SANDBOX_SCRATCH];
	group_measure(&sandbox->group, &usage);
	sandbox->group.cpu_before = usage.cpu;
	return 0;
}

/* A failure here is not retried: the job that needs the sandbox builds one, and gets the error. */
static void on_birth_message(void *owner)
{
	struct sandbox *sandbox = owner;

	if (advance(sandbox) < 0) {
		pool_retire(sandbox);
		timer_stop(&chores);
		clear_retired();
	} else if (is_ready(sandbox)) {
		schedule_chores(0);
	}
}

static int send_seal(struct sandbox *sandbox)
{
	struct control seal = { .type = CONTROL_SEAL };

	if (limits_limiter()->layer == LAYER_WATCHER)
		seal.number[0] |= FILTER_WATCHED;
	if (policy_number(handle, OPTION_WATCH_FILES) ||
	    policy_number(handle, OPTION_MONITOR) == MONITOR_STRICT)
		seal.number[0] |= FILTER_FILES;
	for (int tree = 0; tree < TREE_COUNT; tree++)
		if (sandbox->group.join[tree] >= 0)
			seal.fd[seal.fd_count++] = take_fd(&sandbox->group.join[tree]);

	/* If init has failed already, its own message will say why. */
	int status = control_send(sandbox->control, &seal);

	control_close_fds(&seal);
	return status == -EPIPE || status == -ECONNRESET ? 0 : status;
}

/* A v2 group must be there for init to be born in; any other is made while init builds. */
static int conceive(struct sandbox *sandbox, const struct limits *limits)
{
	bool group_first = limits_limiter()->layer == LAYER_CGROUP2;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno("launcher: make a socket pair");
	sandbox->control = pair[0];

	auto_close int theirs = pair[1];

	if (group_first)
		TRY(group_create(&sandbox->group, limits));
	TRY(source_request(theirs, sandbox->group.birthplace, sandbox->disk,
			   network_is_wanted(handle)));
	if (!group_first)
		TRY(group_create(&sandbox->group, limits));
	TRY(send_seal(sandbox));
	return watch_set(&sandbox->watch, sandbox->control, EPOLLIN);
}

static int begin(const struct policy *policy, struct sandbox **made)
{
	static uint64_t serial;
	struct limits limits = limits_of(policy);
	struct sandbox *sandbox = malloc(sizeof(*sandbox));
	struct sandbox **end = &waiting;

	if (!sandbox)
		return fail_memory();
	*sandbox = (struct sandbox){ .id = ++serial,
				     .control = -1,
				     .pidfd = -1,
				     .fd = { [0 ... SANDBOX_FD_COUNT - 1] = -1 },
				     .group = GROUP_NONE,
				     .disk = policy_number(policy, OPTION_DISK),
				     .watch = { .call = on_birth_message, .owner = sandbox } };
	while (*end)
		end = &(*end)->next;
	*end = sandbox;

	int status = conceive(sandbox, &limits);

	if (status < 0) {
		pool_retire(sandbox);
		timer_stop(&chores);
		return status;
	}
	*made = sandbox;
	return 0;
}

/* One at a time, so that a job never waits behind a long batch. */
static void on_chores(void *owner)
{
	struct sandbox *sandbox;
	uint64_t count = 0;

	(void)owner;
	clear_retired();
	for (sandbox = waiting; sandbox; sandbox = sandbox->next, count++)
		if (!is_ready(sandbox))
			return;
	if (count < policy_number(handle, OPTION_PREPARE))
		begin(handle, &sandbox);
}

static int await_birth(struct sandbox *sandbox)
{
	while (!is_ready(sandbox))
		TRY(advance(sandbox));
	return 0;
}

static int fit(struct sandbox *sandbox, const struct limits *limits, uint64_t disk)
{
	TRY(await_birth(sandbox));
	TRY(group_apply(&sandbox->group, limits));
	if (disk != sandbox->disk)
		TRY(scratch_configure(sandbox->fd[SANDBOX_SCRATCH_SETTINGS], disk,
				      FSCONFIG_CMD_RECONFIGURE));
	sandbox->disk = disk;
	return 0;
}

int pool_take(const struct policy *job, struct sandbox **taken)
{
	struct limits limits = limits_of(job);
	struct sandbox *sandbox = waiting;

	if (!sandbox || !group_fits(&sandbox->group, &limits)) {
		TRY(begin(job, &sandbox));
		clear_retired();
	}

	int status = fit(sandbox, &limits, policy_number(job, OPTION_DISK));

	if (status < 0) {
		pool_retire(sandbox);
		return status;
	}
	watch_stop(&sandbox->watch);
	unlink_from(&waiting, sandbox);
	schedule_chores(PAUSE_AFTER_START);
	*taken = sandbox;
	return 0;
}

static int check_required(uint64_t layers)
{
	const struct strings *required = &handle->value[OPTION_REQUIRE];

	for (size_t i = 0; i < required->count; i++) {
		unsigned wanted = layers_named(required->item[i]);
		const char *why = limits_shortfall();

		if (wanted & layers)
			continue;
		if (wanted == BIT(LAYER_LANDLOCK))
			why = "it needs Linux 5.19 or later, booted with landlock in its lsm= list";
		else if (!(layers & BIT(LAYER_WATCHER)))
			why = "this host has the other version of cgroups";
		return fail_with(EOPNOTSUPP, "require: %s is not available: %s", required->item[i],
				 why);
	}
	return 0;
}

int pool_open(const struct policy *policy, const struct sandbox **built)
{
	struct sandbox *first;

	handle = policy;
	chores.call = on_chores;
	TRY(begin(policy, &first));
	TRY(await_birth(first));
	schedule_chores(PAUSE_AFTER_START);
	*built = first;
	return check_required(first->layers);
}

void pool_close(void)
{
	while (waiting)
		pool_retire(waiting);
	for (int waited = 0; retired && waited < REMOVAL_PATIENCE_MS;) {
		let_go(retired);
		if (!try_remove(retired))
			waited += poll(NULL, 0, 1) + 1;
	}
}

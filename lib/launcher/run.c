#include "launcher/run.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "launcher/capture.h"
#include "launcher/diagnose.h"
#include "launcher/feed.h"
#include "launcher/host.h"
#include "launcher/monitor/events.h"
#include "launcher/monitor/monitor.h"
#include "launcher/monitor/resources.h"
#include "launcher/program.h"
#include "launcher/workspace.h"
#include "util/cleanup.h"
#include "util/clock.h"

enum stage {
	STAGE_OVER,	  /* later frames of this job are ignored */
	STAGE_DESCRIBING, /* options and arguments */
	STAGE_LOADING,	  /* code and files */
	STAGE_RUNNING,
	STAGE_DYING, /* the outcome is settled, and the processes are going */
};

static const struct policy *handle;
static const struct view *view;
static const struct spawn_list *spawn;

static struct run {
	uint32_t job;
	enum stage stage;
	struct policy policy; /* the handle's, with the job's on top */
	struct strings arguments;
	enum language_id language;

	struct sandbox *sandbox;
	struct workspace space;
	struct capture output[2];
	struct feed input;
	struct monitor monitor;
	struct resources resources;
	struct watch init, alarm;
	struct timer deadline, check;

	uint64_t started;
	uint64_t verdict[VERDICT_FIELD_COUNT];
} run;

void run_open(const struct policy *policy, const struct view *shown, const struct spawn_list *list)
{
	spawn = list;
	handle = policy;
	view = shown;
}

void run_drop(void)
{
	if (run.stage == STAGE_OVER)
		return;
	watch_stop(&run.init);
	watch_stop(&run.alarm);
	timer_stop(&run.deadline);
	timer_stop(&run.check);
	monitor_stop(&run.monitor);
	resources_stop(&run.resources);
	events_free();
	if (run.sandbox)
		network_pause(run.sandbox->network, run.verdict);
	capture_free(&run.output[0]);
	capture_free(&run.output[1]);
	feed_free(&run.input);
	workspace_free(&run.space);
	strings_free(&run.arguments);
	policy_free(&run.policy);
	if (run.stage == STAGE_RUNNING)
		sandbox_kill(run.sandbox);
	if (run.sandbox)
		pool_retire(run.sandbox);
	run = (struct run){ .job = run.job };
}

static void fail_job(int status)
{
	host_queue_failure(run.job, status, diagnose_refusal(status));
	host_flush();
	run_drop();
}

/* Updates the usage, and gives the limit that has been passed, or OUTCOME_EXITED for none. */
static enum outcome measure(void)
{
	struct usage usage;

	group_measure(&run.sandbox->group, &usage);
	run.verdict[VERDICT_CPU] = MAX(run.verdict[VERDICT_CPU], usage.cpu);
	run.verdict[VERDICT_MEMORY] = MAX(run.verdict[VERDICT_MEMORY], usage.memory);
	if (usage.out_of_memory)
		return OUTCOME_MEMORY_LIMIT;
	return run.verdict[VERDICT_CPU] >= policy_number(&run.policy, OPTION_CPU_TIME)
		       ? OUTCOME_CPU_LIMIT
		       : OUTCOME_EXITED;
}

static void settle(enum outcome outcome, int code)
{
	run.stage = STAGE_DYING;
	run.verdict[VERDICT_OUTCOME] = outcome;
	run.verdict[VERDICT_CODE] = code;
	run.verdict[VERDICT_WALL] = clock_now() - run.started;
}

/* No process of the run is alive any more. */
static void finish(void *owner)
{
	struct frame frame = { .type = FRAME_VERDICT, .job = run.job };
	char exception[EXCEPTION_NAME_MAX + 1];
	enum outcome passed = measure();
	uint64_t *outcome = &run.verdict[VERDICT_OUTCOME];

	(void)owner;
	network_pause(run.sandbox->network, run.verdict);
	resources_finish(&run.resources);
	events_finish();
	/* The kernel can act on a limit before the supervisor hears of it. */
	if ((passed == OUTCOME_MEMORY_LIMIT && *outcome <= OUTCOME_SIGNALED) ||
	    (passed == OUTCOME_CPU_LIMIT && *outcome == OUTCOME_SIGNALED))
		*outcome = passed;
	capture_finish(&run.output[0]);
	capture_finish(&run.output[1]);
	run.verdict[VERDICT_FILES_OMITTED] =
		workspace_harvest(&run.space, view, &run.policy, run.job);
	workspace_read_report(&run.space, exception);
	memcpy(frame.number, run.verdict, sizeof(run.verdict));
	frame.data = exception;
	host_queue(&frame);
	host_flush();
	run_drop();
}

/* Ends the whole sandbox. The verdict follows once the last process is gone. */
static void stop(enum outcome outcome)
{
	if (run.stage != STAGE_RUNNING)
		return;
	sandbox_kill(run.sandbox);
	settle(outcome, SIGKILL);
	monitor_stop(&run.monitor);
	watch_stop(&run.alarm);
	timer_stop(&run.check);
	run.init.call = finish;
	if (watch_set(&run.init, run.sandbox->pidfd, EPOLLIN) < 0)
		host_abandon();
}

/* An attempt can come to light after the program has ended, while its last packets are read. */
static void on_violation(void)
{
	stop(OUTCOME_VIOLATION);
	run.verdict[VERDICT_OUTCOME] = OUTCOME_VIOLATION;
}

static void on_init(void *owner)
{
	struct control ended;
	int status = control_expect(run.sandbox->control, CONTROL_ENDED, &ended);

	if (status == -EPIPE) {
		stop(OUTCOME_SIGNALED);
		return;
	}
	if (status < 0) {
		fail_job(status);
		return;
	}

	int how = ended.number[0];

	if (WIFEXITED(how))
		settle(OUTCOME_EXITED, WEXITSTATUS(how));
	else
		settle(OUTCOME_SIGNALED, WTERMSIG(how));
	run.verdict[VERDICT_CPU] = MAX(run.verdict[VERDICT_CPU], ended.number[1]);
	if (run.sandbox->group.memory_counter < 0)
		run.verdict[VERDICT_MEMORY] = MAX(run.verdict[VERDICT_MEMORY], ended.number[2]);
	finish(owner);
}

static void on_deadline(void *owner)
{
	(void)owner;
	stop(OUTCOME_TIMEOUT);
}

/* The next look is due when the CPU time could be used up, were every core busy until then. */
static void schedule_check(void)
{
	uint64_t allowed = policy_number(&run.policy, OPTION_CPU_TIME);
	uint64_t delay = limits_limiter()->interval ? limits_limiter()->interval : UNLIMITED;

	if (allowed != UNLIMITED)
		delay = MIN(delay,
			    (allowed - run.verdict[VERDICT_CPU]) / sysconf(_SC_NPROCESSORS_ONLN) +
				    MILLISECOND);
	if (delay != UNLIMITED)
		timer_set(&run.check, delay);
}

static void on_check(void *owner)
{
	enum outcome passed = measure();

	(void)owner;
	if (passed != OUTCOME_EXITED)
		stop(passed);
	else
		schedule_check();
}

static int describe(void)
{
	run.stage = STAGE_DESCRIBING;
	run.space = (struct workspace)WORKSPACE_NONE;
	run.init.call = on_init;
	run.alarm.call = run.check.call = on_check;
	run.deadline.call = on_deadline;
	return policy_merge(&run.policy, handle);
}

static int take_option(const struct frame *frame)
{
	if (frame->number[0] >= OPTION_COUNT || !(options[frame->number[0]].flags & FOR_JOB))
		return fail_with(EPROTO, "protocol: an option that a job may not set");
	return policy_set(&run.policy, frame->number[0], frame->data);
}

static int take_argument(const struct frame *frame)
{
	return strings_add(&run.arguments, frame->data);
}

static int take_job(const struct frame *frame)
{
	if (frame->number[0] > LANGUAGE_NONE)
		return fail_with(EPROTO, "protocol: an unknown language");
	run.language = frame->number[0];
	TRY(limits_check(&run.policy, &run.verdict[VERDICT_UNENFORCED]));
	TRY(pool_take(&run.policy, &run.sandbox));
	run.stage = STAGE_LOADING;
	run.verdict[VERDICT_SANDBOX] = run.sandbox->id;
	run.verdict[VERDICT_LAYERS] = run.sandbox->layers;
	return workspace_open(&run.space, run.sandbox->fd[SANDBOX_SCRATCH], run.language);
}

static int take_code(const struct frame *frame)
{
	return workspace_add_code(&run.space, frame->data, frame->size);
}

static int take_file(const struct frame *frame)
{
	return workspace_begin_input(&run.space, frame->data, frame->number[0], frame->number[1]);
}

static int take_data(const struct frame *frame)
{
	return workspace_add_input(&run.space, frame->data, frame->size);
}

static int take_start(const struct frame *frame)
{
	struct sandbox *sandbox = run.sandbox;
	uint64_t timeout = policy_number(&run.policy, OPTION_TIMEOUT);

	(void)frame;
	TRY(workspace_complete(&run.space));
	run.started = clock_now();
	run.stage = STAGE_RUNNING;
	events_start(run.job, &run.policy, on_violation);
	TRY(network_serve(sandbox->network, &run.policy));
	TRY(program_send(sandbox->control, view, &run.policy, run.language, &run.arguments,
			 &spawn->executable));
	TRY(monitor_start(&run.monitor, sandbox, spawn));
	resources_start(&run.resources, sandbox, &run.policy);
	if (timeout != UNLIMITED)
		timer_set(&run.deadline, timeout);
	schedule_check();
	feed_start(&run.input, run.job, &sandbox->fd[SANDBOX_STDIN]);
	for (int i = 0; i < 2; i++)
		TRY(capture_start(&run.output[i], run.job, STDOUT_FILENO + i,
				  sandbox->fd[SANDBOX_STDOUT + i],
				  policy_number(&run.policy, OPTION_OUTPUT)));
	if (sandbox->group.alarm >= 0)
		TRY(watch_set(&run.alarm, sandbox->group.alarm, EPOLLIN));
	return watch_set(&run.init, sandbox->control, EPOLLIN);
}

static int take_stdin(const struct frame *frame)
{
	return feed_add(&run.input, frame->data, frame->size);
}

static int take_cancel(const struct frame *frame)
{
	(void)frame;
	stop(OUTCOME_CANCELLED);
	return 0;
}

static const struct {
	enum stage stage;
	int (*take)(const struct frame *frame);
} steps[FRAME_TYPE_COUNT] = {
	[FRAME_OPTION] = { STAGE_DESCRIBING, take_option },
	[FRAME_ARGUMENT] = { STAGE_DESCRIBING, take_argument },
	[FRAME_JOB] = { STAGE_DESCRIBING, take_job },
	[FRAME_CODE] = { STAGE_LOADING, take_code },
	[FRAME_FILE] = { STAGE_LOADING, take_file },
	[FRAME_DATA] = { STAGE_LOADING, take_data },
	[FRAME_START] = { STAGE_LOADING, take_start },
	[FRAME_STDIN] = { STAGE_RUNNING, take_stdin },
	[FRAME_CANCEL] = { STAGE_RUNNING, take_cancel },
};

static int take(const struct frame *frame)
{
	if (frame->job != run.job) {
		run_drop();
		run.job = frame->job;
		TRY(describe());
	}
	if (run.stage == STAGE_OVER || run.stage == STAGE_DYING)
		return 0;
	if (steps[frame->type].stage != run.stage)
		return fail_with(EPROTO, "protocol: frame %d came out of turn", frame->type);
	return steps[frame->type].take(frame);
}

void run_take(const struct frame *frame)
{
	int status = take(frame);

	if (status < 0)
		fail_job(status);
}

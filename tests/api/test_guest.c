/* The library is a polite guest, in hosts of every kind. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"
#include "traces.h"

#define THREADS 8

/* A handle's whole life, with data going each way. */
static void exercise(void)
{
	static const char data[MIB];
	sbx_job_t *job = bash_job("cat - in | tee out | wc -c", NULL);
	sbx_t *box = box_with(NULL);
	size_t size;

	expect_ok(sbx_job_set_stdin(job, data, sizeof(data)));
	expect_ok(sbx_job_add_file(job, "in", data, sizeof(data)));
	ck_assert_str_eq(job_output(box, job), "2097152\n");
	sbx_result_file_data(sbx_result(box), 0, &size);
	ck_assert_uint_eq(size, 2 * MIB);
	start_until_output(box, "echo up; sleep 40");
	ck_assert_int_eq(sbx_wait(box, 20), -EAGAIN);
	expect_ok(sbx_cancel(box));
	expect_ok(sbx_wait(box, -1));
	expect_usable(box);
	sbx_destroy(box);
}

static struct {
	sbx_config_t *config;
	sbx_job_t *job;
	const sbx_result_t *result;
	pthread_barrier_t barrier;
} shared;

/* Gives the JSON of the shared result. */
static void *work(void *number)
{
	char key[32], code[64];
	sbx_t *box = NULL;

	snprintf(key, sizeof(key), "thread-%d", (int)(intptr_t)number);
	snprintf(code, sizeof(code), "printf %s", key);
	sbx_option_parse(key, "1", &(uint64_t){ 0 });
	pthread_barrier_wait(&shared.barrier);
	expect_within(sbx_last_error(), key);

	const char *json = sbx_result_json(sbx_result_ref(shared.result));

	expect_ok(sbx_create(shared.config, &box));
	for (int i = 0; i < 10; i++) {
		ck_assert_str_eq(output_of(box, code), key);
		expect_ok(sbx_run_job(box, shared.job));
		ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "[REDACTED]\n");
	}
	sbx_destroy(box);
	sbx_result_unref(shared.result);
	return (void *)json;
}

START_TEST(threads_share_a_config_a_job_and_a_result)
{
	sbx_t *box = box_with(NULL);
	pthread_t threads[THREADS];

	shared.config = config_with(WORDS("secret", "hunter2-hunter2"));
	shared.job = bash_job("echo $A", WORDS("env", "A=hunter2-hunter2"));
	shared.result = run_job(box, bash_job("seq 100000", NULL));
	pthread_barrier_init(&shared.barrier, NULL, THREADS);
	for (intptr_t i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, work, (void *)i), 0);
	for (int i = 0; i < THREADS; i++) {
		void *json;

		pthread_join(threads[i], &json);
		ck_assert_ptr_eq(json, sbx_result_json(shared.result));
	}
	sbx_destroy(box);
	sbx_job_free(shared.job);
	sbx_config_free(shared.config);
	ck_assert_uint_eq(descendant_count(), 0);
}
END_TEST

static void *create(void *unused)
{
	(void)unused;
	return box_with(NULL);
}

START_TEST(handle_outlives_the_thread_that_made_it)
{
	pthread_t thread;
	void *box;

	ck_assert_int_eq(pthread_create(&thread, NULL, create, NULL), 0);
	pthread_join(thread, &box);

	pid_t launcher = first_child(getpid());

	expect_usable(box);
	ck_assert_int_eq(first_child(getpid()), launcher);
	sbx_destroy(box);
}
END_TEST

static void *exercise_in_thread(void *unused)
{
	exercise();
	return unused;
}

START_TEST(small_stack_is_enough)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	ck_assert_int_eq(pthread_attr_setstacksize(&attributes, 256 * KIB), 0);
	ck_assert_int_eq(pthread_create(&thread, &attributes, exercise_in_thread, NULL), 0);
	pthread_join(thread, NULL);
}
END_TEST

static void reap_all(int number)
{
	int saved = errno;

	(void)number;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	errno = saved;
}

START_TEST(host_may_ignore_or_reap_children)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = _i ? reap_all : SIG_IGN }, NULL);
	exercise();
	expect_soon(descendant_count() == 0);
}
END_TEST

START_TEST(hosts_own_children_are_left_to_it)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(7);
	exercise();
	ck_assert_int_eq(waitpid(-1, &status, 0), child);
	ck_assert_int_eq(WEXITSTATUS(status), 7);
}
END_TEST

static atomic_int interruptions;

static void count_interruption(int number)
{
	(void)number;
	interruptions++;
}

/* Check's own assertions write to a file, which no signal interrupts. */
START_TEST(signals_interrupt_every_call)
{
	struct timeval often = { .tv_usec = (long)slow(100) };

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_interruption }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL);
	for (int i = 0; i < 3; i++)
		exercise();
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	ck_assert_int_gt(interruptions, 50);
	ck_assert_uint_eq(descendant_count(), 0);
}
END_TEST

START_TEST(hosts_signal_state_and_umask_stay_its_own)
{
	sigset_t all, after;
	struct sigaction action;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	sigprocmask(SIG_SETMASK, NULL, &all);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	umask(0777);

	sbx_t *box = box_with(NULL);
	sbx_job_t *job = sbx_job_new_argv(
		WORDS("grep", "-E", "^(Umask|SigBlk|SigIgn)", "/proc/self/status"));

	ck_assert_str_eq(job_output(box, job),
			 "Umask:\t0022\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
	sbx_destroy(box);
	sigprocmask(SIG_SETMASK, NULL, &after);
	ck_assert_mem_eq(&after, &all, _NSIG / 8);
	sigaction(SIGCHLD, NULL, &action);
	ck_assert(action.sa_handler == SIG_DFL);
	ck_assert_int_eq(umask(022), 0777);
	ck_assert_int_eq(status_field(getpid(), "Threads:"), 1);
}
END_TEST

START_TEST(dead_launcher_raises_no_sigpipe)
{
	static char data[8 * MIB];
	sbx_job_t *job = bash_job("", NULL);
	sbx_t *box = box_with(WORDS("cgroup", "none"));
	pid_t launcher = first_child(getpid());

	signal(SIGPIPE, SIG_DFL);
	expect_ok(sbx_job_add_file(job, "file", data, sizeof(data)));
	kill(launcher, SIGSTOP);
	start_job(box, job);
	kill(launcher, SIGKILL);
	expect_error(sbx_wait(box, -1), EPIPE, "launcher");
	sbx_destroy(box);
}
END_TEST

START_TEST(closed_stdio_stays_closed)
{
	const int closed = _i; /* a bit for each fd */

	for (int fd = 0; fd < 3; fd++)
		if (closed & 1 << fd)
			close(fd);
	exercise();

	sbx_t *box = box_with(NULL);

	start_until_output(box, "echo up; sleep 40");
	for (int fd = 0; fd < 3; fd++)
		ck_assert(!(closed & 1 << fd) || fcntl(fd, F_GETFD) < 0);
	sbx_destroy(box);
}
END_TEST

START_TEST(nothing_is_printed)
{
	sbx_config_t *config = config_with(WORDS("cgroup", "/no/such/group"));
	int file = memfd_create("stdio", 0);
	sbx_t *box = NULL;

	fflush(NULL);
	dup2(file, STDOUT_FILENO);
	dup2(file, STDERR_FILENO);
	exercise();
	ck_assert_int_lt(sbx_create(config, &box), 0);
	sbx_config_free(config);
	fflush(NULL);
	ck_assert_int_eq(lseek(file, 0, SEEK_END), 0);
}
END_TEST

START_TEST(fds_leak_in_neither_direction)
{
	bool inherited[256];
	int end[2];

	ck_assert_int_eq(pipe(end), 0);
	for (size_t fd = 0; fd < COUNT(inherited); fd++)
		inherited[fd] = fcntl(fd, F_GETFD) == 0;

	sbx_t *box = box_with(NULL);
	sbx_job_t *job = bash_job("cat", NULL);
	struct pollfd hangup = { end[0], POLLIN };

	expect_ok(sbx_job_set_stdin_fd(job, end[0]));
	start_job(box, job);
	for (size_t fd = 0; fd < COUNT(inherited); fd++)
		ck_assert_int_eq(fcntl(fd, F_GETFD) == 0, inherited[fd]);
	close(end[1]);
	ck_assert_int_eq(poll(&hangup, 1, 0), 1);
	expect_ok(sbx_wait(box, -1));
	sbx_destroy(box);
}
END_TEST

/* A fork would write-protect the host's pages, and each would fault when next written. */
START_TEST(large_host_is_never_forked)
{
	const size_t size = 1024 * MIB;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rusage before, after;

	ck_assert_ptr_ne(memory, MAP_FAILED);
	for (size_t at = 0; at < size; at += 4 * KIB)
		memory[at] = 1;

	sbx_t *box = box_with(WORDS("memory", "32M"));

	expect_usable(box);
	ck_assert_uint_lt(sbx_result_memory_bytes(sbx_result(box)), 32 * MIB);
	sbx_destroy(box);
	getrusage(RUSAGE_SELF, &before);
	for (size_t at = 0; at < size; at += 4 * KIB)
		memory[at] = 2;
	getrusage(RUSAGE_SELF, &after);
	ck_assert_int_lt(after.ru_minflt - before.ru_minflt, 256);
}
END_TEST

START_TEST(fork_cannot_use_or_harm_the_handle)
{
	sbx_job_t *job = bash_job("cat", NULL);
	sbx_t *box = box_with(NULL);
	int end[2], status;

	ck_assert_int_eq(pipe(end), 0);
	expect_ok(sbx_job_set_stdin_fd(job, end[0]));
	expect_ok(sbx_start(box, job));

	pid_t child = fork();

	if (child == 0) {
		expect_error(sbx_start(box, job), ECHILD, "forked");
		expect_error(sbx_wait(box, 0), ECHILD, "forked");
		sbx_cancel(box);
		sbx_destroy(box);
		exercise();
		_exit(0);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert_int_eq(write(end[1], "alive", 5), 5);
	close(end[1]);
	expect_ok(sbx_wait(box, -1));
	ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "alive");
	sbx_job_free(job);
	sbx_destroy(box);
}
END_TEST

START_TEST(idle_fork_does_not_keep_the_launcher_alive)
{
	sbx_t *box = box_with(NULL);
	pid_t launcher = first_child(getpid()), child = fork();

	if (child == 0)
		_exit(pause());

	double start = now();

	sbx_destroy(box);
	kill(child, SIGKILL);
	ck_assert_int_lt(kill(launcher, 0), 0);
	/* A launcher that misses its cue is killed after ten seconds. */
	ck_assert_double_lt(now() - start, 9);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("guest");
	TCase *tests = tcase_create("guest");

	tcase_set_timeout(tests, slow(60));
	tcase_add_test(tests, threads_share_a_config_a_job_and_a_result);
	tcase_add_test(tests, handle_outlives_the_thread_that_made_it);
	tcase_add_test(tests, small_stack_is_enough);
	tcase_add_loop_test(tests, host_may_ignore_or_reap_children, 0, 2);
	tcase_add_test(tests, hosts_own_children_are_left_to_it);
	tcase_add_test(tests, signals_interrupt_every_call);
	tcase_add_test(tests, hosts_signal_state_and_umask_stay_its_own);
	tcase_add_test(tests, dead_launcher_raises_no_sigpipe);
	tcase_add_loop_test(tests, closed_stdio_stays_closed, 1, 8);
	tcase_add_test(tests, nothing_is_printed);
	tcase_add_test(tests, fds_leak_in_neither_direction);
	tcase_add_test(tests, large_host_is_never_forked);
	tcase_add_test(tests, fork_cannot_use_or_harm_the_handle);
	tcase_add_test(tests, idle_fork_does_not_keep_the_launcher_alive);
	suite_add_tcase(suite, tests);
	return suite;
}

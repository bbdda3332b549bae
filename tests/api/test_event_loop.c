/* sbx_start, sbx_fd, sbx_wait, sbx_cancel and the output callback. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "expect.h"
#include "traces.h"

static sbx_t *box;
static struct transcript seen;

static void open_box(void)
{
	box = box_with(NULL);
}

static void close_box(void)
{
	sbx_destroy(box);
}

static bool readable(int timeout_ms)
{
	return poll(&(struct pollfd){ sbx_fd(box), POLLIN }, 1, timeout_ms) == 1;
}

static void expect_cancelled(void)
{
	const sbx_result_t *result = sbx_result(box);

	ck_assert_str_eq(sbx_result_outcome(result), "cancelled");
	ck_assert_str_eq(sbx_result_error(result), "Cancelled");
	ck_assert_int_eq(sbx_result_exit_code(result), -1);
	ck_assert_int_eq(sbx_result_signal(result), 0);
}

/* The first reads what the last writes, so they end only if one thread moves all of them on. */
START_TEST(one_loop_drives_many_handles)
{
	sbx_t *boxes[6];
	struct pollfd fds[COUNT(boxes)];
	int gate[2];

	ck_assert_int_eq(pipe(gate), 0);
	for (size_t i = 0; i < COUNT(boxes); i++) {
		sbx_job_t *job = bash_job("cat; seq 100000 | tee file | tail -n 1", NULL);

		boxes[i] = box_with(NULL);
		fds[i] = (struct pollfd){ sbx_fd(boxes[i]), POLLIN };
		if (i == 0)
			expect_ok(sbx_job_set_stdin_fd(job, gate[0]));
		start_job(boxes[i], job);
	}
	for (size_t left = COUNT(boxes); left;) {
		ck_assert_int_gt(poll(fds, COUNT(fds), -1), 0);
		for (size_t i = 0; i < COUNT(boxes); i++) {
			if (!fds[i].revents || sbx_wait(boxes[i], 0) == -EAGAIN)
				continue;
			ck_assert_pstr_eq(sbx_result_stdout(sbx_result(boxes[i]), NULL),
					  "100000\n");
			sbx_destroy(boxes[i]);
			fds[i].fd = -1;
			if (--left == 1)
				close(gate[1]);
		}
	}
}
END_TEST

START_TEST(fd_wakes_the_loop_to_send_a_large_job)
{
	static char data[8 * MIB];
	sbx_job_t *job = bash_job("cat - file | wc -c", NULL);

	expect_ok(sbx_job_add_file(job, "file", data, sizeof(data)));
	expect_ok(sbx_job_set_stdin(job, data, sizeof(data)));
	start_job(box, job);
	do
		ck_assert(readable(slow(10000)));
	while (sbx_wait(box, 0) == -EAGAIN);
	ck_assert_pstr_eq(sbx_result_stdout(sbx_result(box), NULL), "16777216\n");
}
END_TEST

START_TEST(fd_is_quiet_when_there_is_no_work)
{
	ck_assert(!readable(20));
	start_until_output(box, "echo up; sleep 40");
	for (int turns = 0; readable(20); turns++)
		ck_assert(turns < 10 && sbx_wait(box, 0) == -EAGAIN);
	expect_ok(sbx_cancel(box));
	ck_assert(readable(0));
	expect_ok(sbx_wait(box, -1));
	ck_assert(!readable(20));
}
END_TEST

START_TEST(wait_keeps_to_its_timeout)
{
	expect_error(sbx_wait(box, 0), EINVAL, "no run");
	expect_usable(box);
	expect_ok(sbx_wait(box, -1));
	start_job(box, bash_job(_i ? "yes" : "sleep 40", WORDS("output", "1K")));
	ck_assert_ptr_null(sbx_result(box));

	double start = now();

	expect_error(sbx_wait(box, 0), EAGAIN, "going on");
	expect_error(sbx_wait(box, 100), EAGAIN, "going on");
	ck_assert_double_ge(now() - start, 0.1);
	ck_assert_ptr_null(sbx_result(box));
}
END_TEST

START_TEST(second_run_is_refused_and_the_first_goes_on)
{
	sbx_job_t *job = bash_job("echo first", NULL);

	expect_ok(sbx_start(box, job));
	expect_error(sbx_start(box, job), EBUSY, "going on");
	expect_error(sbx_run_job(box, job), EBUSY, "going on");
	expect_error(sbx_run(box, "bash", "echo second"), EBUSY, "going on");
	sbx_job_free(job);
	expect_ok(sbx_wait(box, -1));
	ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "first\n");
}
END_TEST

START_TEST(timeout_holds_while_the_host_is_busy)
{
	start_job(box, bash_job("sleep 40", WORDS("timeout", "50ms")));
	ck_assert(readable(slow(10000)));
	expect_ok(sbx_wait(box, -1));
	ck_assert_str_eq(sbx_result_stderr(sbx_result(box), NULL), "Sandbox execution timed out.");
}
END_TEST

START_TEST(pieces_equal_the_result)
{
	const char *code = "seq 9000; seq 100 >&2; printf '\\e[1mend' >&2; sleep 40";
	char timeout[32];

	snprintf(timeout, sizeof(timeout), "%.3f", slow(0.5));
	expect_ok(sbx_on_output(box, transcribe, &seen));

	const sbx_result_t *result =
		run_job(box, bash_job(code, WORDS("output", "4K", "timeout", timeout)));

	ck_assert_str_eq(seen.text[0], sbx_result_stdout(result, NULL));
	ck_assert_str_eq(seen.text[1], sbx_result_stderr(result, NULL));
	expect_within(seen.text[0], "bytes dropped");
	expect_within(seen.text[1], "100\nend\nSandbox execution timed out.");
}
END_TEST

START_TEST(callback_runs_only_inside_wait_and_can_be_removed)
{
	expect_ok(sbx_on_output(box, transcribe, &seen));
	start_job(box, bash_job("echo one", NULL));
	ck_assert(readable(slow(10000)));
	ck_assert_uint_eq(seen.size[0], 0);
	expect_ok(sbx_wait(box, -1));
	expect_ok(sbx_on_output(box, NULL, NULL));
	expect_usable(box);
	ck_assert_str_eq(seen.text[0], "one\n");
}
END_TEST

static void reenter_and_cancel(void *context, int stream, const char *data, size_t size)
{
	(void)stream, (void)data, (void)size;
	expect_error(sbx_wait(context, 0), EBUSY, "callback");
	expect_error(sbx_run(context, "bash", ""), EBUSY, "callback");
	expect_ok(sbx_cancel(context));
}

START_TEST(callback_may_only_cancel)
{
	expect_ok(sbx_on_output(box, reenter_and_cancel, box));
	expect_ok(sbx_run(box, "bash", "echo 1 >file; echo up; sleep 40"));
	expect_cancelled();
	ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "up\n");
	ck_assert_uint_eq(sbx_result_file_count(sbx_result(box)), 1);
}
END_TEST

START_TEST(cancel_overtakes_a_job_that_is_still_being_sent)
{
	static char data[8 * MIB];
	sbx_job_t *job = bash_job("sleep 40", WORDS("timeout", "none"));

	expect_ok(sbx_job_add_file(job, "file", data, _i * sizeof(data)));
	start_job(box, job);
	expect_ok(sbx_cancel(box));
	expect_ok(sbx_cancel(box));
	expect_ok(sbx_wait(box, -1));
	expect_cancelled();
	expect_usable(box);
}
END_TEST

START_TEST(cancel_between_runs_does_nothing)
{
	expect_ok(sbx_cancel(box));
	ck_assert(!readable(0));
	expect_usable(box);
	expect_ok(sbx_cancel(box));
	ck_assert_str_eq(sbx_result_status(sbx_result(box)), "success");
	expect_usable(box);
}
END_TEST

START_TEST(late_cancel_spares_the_next_run)
{
	for (int i = 0; i < 20; i++) {
		start_job(box, sbx_job_new_argv(WORDS("true")));
		ck_assert(readable(slow(10000)));
		expect_ok(sbx_cancel(box));
		expect_ok(sbx_wait(box, -1));
		ck_assert_str_eq(sbx_result_outcome(sbx_result(box)), "exited");
		expect_ok(sbx_wait(box, 0));
		ck_assert(!readable(0));
	}
	expect_usable(box);
}
END_TEST

static void cancel_on_signal(int number)
{
	(void)number;
	sbx_cancel(box); /* NOLINT(bugprone-signal-handler): it is async-signal-safe */
}

START_TEST(signal_handler_cancels)
{
	start_until_output(box, "echo up; sleep 40");
	signal(SIGALRM, cancel_on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	expect_ok(sbx_wait(box, -1));
	expect_cancelled();
}
END_TEST

static void *keep_cancelling(void *stop)
{
	for (unsigned seed = 1; !*(atomic_bool *)stop; usleep(rand_r(&seed) % 4000))
		sbx_cancel(box);
	return NULL;
}

START_TEST(thread_cancels_at_any_moment)
{
	sbx_job_t *job = sbx_job_new_argv(WORDS("sleep", "40"));
	atomic_bool stop = false;
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, keep_cancelling, &stop), 0);
	for (int i = 0; i < 100; i++) {
		expect_ok(sbx_run_job(box, job));
		expect_cancelled();
	}
	stop = true;
	pthread_join(thread, NULL);
	sbx_job_free(job);
	expect_usable(box);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("event_loop");
	TCase *tests = tcase_create("event_loop");

	tcase_set_timeout(tests, slow(60));
	tcase_add_checked_fixture(tests, open_box, close_box);
	tcase_add_test(tests, one_loop_drives_many_handles);
	tcase_add_test(tests, fd_wakes_the_loop_to_send_a_large_job);
	tcase_add_test(tests, fd_is_quiet_when_there_is_no_work);
	tcase_add_loop_test(tests, wait_keeps_to_its_timeout, 0, 2);
	tcase_add_test(tests, second_run_is_refused_and_the_first_goes_on);
	tcase_add_test(tests, timeout_holds_while_the_host_is_busy);
	tcase_add_test(tests, pieces_equal_the_result);
	tcase_add_test(tests, callback_runs_only_inside_wait_and_can_be_removed);
	tcase_add_test(tests, callback_may_only_cancel);
	tcase_add_loop_test(tests, cancel_overtakes_a_job_that_is_still_being_sent, 0, 2);
	tcase_add_test(tests, cancel_between_runs_does_nothing);
	tcase_add_test(tests, late_cancel_spares_the_next_run);
	tcase_add_test(tests, signal_handler_cancels);
	tcase_add_test(tests, thread_cancels_at_any_moment);
	suite_add_tcase(suite, tests);
	return suite;
}

/* A job's stdin, from bytes or from an fd. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "expect.h"
#include "traces.h"

static sbx_t *box;

static void open_box(void)
{
	box = box_with(WORDS("output", "4M"));
}

static void close_box(void)
{
	sbx_destroy(box);
}

static sbx_job_t *reading(int fd, const char *code)
{
	sbx_job_t *job = bash_job(code, NULL);

	expect_ok(sbx_job_set_stdin_fd(job, fd));
	return job;
}

static const char *noise(size_t size)
{
	static char data[3 * MIB];
	unsigned seed = 1;

	for (size_t i = 0; i < size; i++)
		data[i] = (char)rand_r(&seed);
	return data;
}

static int file_of(const char *data, size_t size)
{
	int fd = memfd_create("stdin", 0);

	ck_assert_int_eq(pwrite(fd, data, size, 0), size);
	return fd;
}

static const size_t sizes[] = { 0, 1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, 3 * MIB };

START_TEST(every_byte_arrives)
{
	const char *data = noise(sizes[_i]);
	sbx_job_t *jobs[] = { bash_job("cat", NULL), reading(file_of(data, sizes[_i]), "cat") };

	expect_ok(sbx_job_set_stdin(jobs[0], data, sizes[_i]));
	for (size_t i = 0, size; i < COUNT(jobs); i++) {
		const char *echo = sbx_result_raw_stdout(run_job(box, jobs[i]), &size);

		ck_assert_uint_eq(size, sizes[_i]);
		ck_assert(memcmp(echo, data, size) == 0);
	}
}
END_TEST

START_TEST(latest_source_counts)
{
	sbx_job_t *job = reading(file_of("fd", 2), "cat");

	expect_ok(sbx_job_set_stdin(job, "bytes", 5));
	expect_error(sbx_job_set_stdin(job, "", (size_t)SBX_INPUT_MAX_SIZE + 1), E2BIG, "1 GiB");
	expect_error(sbx_job_set_stdin_fd(job, -1), EBADF, "fd -1");
	expect_ok(sbx_run_job(box, job));
	ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "bytes");
	expect_ok(sbx_job_set_stdin_fd(job, file_of("fd", 2)));
	ck_assert_str_eq(job_output(box, job), "fd");
}
END_TEST

START_TEST(unread_input_does_not_reach_the_next_run)
{
	sbx_job_t *job = bash_job("exec <&-; echo closed", NULL);

	expect_ok(sbx_job_set_stdin(job, noise(3 * MIB), 3 * MIB));
	ck_assert_str_eq(job_output(box, job), "closed\n");
	ck_assert_str_eq(output_of(box, "wc -c"), "0\n");
}
END_TEST

START_TEST(lines_pass_as_they_arrive)
{
	static struct transcript seen;
	int end[2];

	ck_assert_int_eq(_i == 2 ? socketpair(AF_UNIX, SOCK_STREAM, 0, end)
				 : pipe2(end, _i ? O_NONBLOCK : 0),
			 0);
	sbx_on_output(box, transcribe, &seen);
	start_job(box, reading(end[0], "cat"));
	close(end[0]);
	for (size_t sent = 3; sent <= 9; sent += 3) {
		ck_assert_int_eq(write(end[1], "hi\n", 3), 3);
		while (seen.size[0] < sent)
			ck_assert_int_eq(sbx_wait(box, 5), -EAGAIN);
	}
	close(end[1]);
	expect_ok(sbx_wait(box, -1));
	ck_assert_str_eq(seen.text[0], "hi\nhi\nhi\n");
}
END_TEST

START_TEST(fd_stays_the_callers)
{
	int end[2];

	ck_assert_int_eq(pipe(end), 0);

	size_t before = fd_count(getpid());

	ck_assert_str_eq(job_output(box, reading(end[0], "echo early")), "early\n");
	ck_assert_uint_eq(fd_count(getpid()), before);
	ck_assert_int_eq(fcntl(end[0], F_GETFL) & O_NONBLOCK, 0);
	ck_assert_int_eq(write(end[1], "late", 4), 4);
	expect_usable(box);
	close(end[1]);
	ck_assert_str_eq(job_output(box, reading(end[0], "cat")), "late");
}
END_TEST

START_TEST(program_gets_a_pipe_and_the_reading_stays_close_behind)
{
	int fd = file_of(noise(3 * MIB), 3 * MIB);

	ck_assert_str_eq(job_output(box, reading(fd, "sleep 0.2; stat -Lc %F /dev/stdin")),
			 "fifo\n");
	ck_assert_int_le(lseek(fd, 0, SEEK_CUR), 320 * KIB);
}
END_TEST

START_TEST(endless_input_ends_with_the_program)
{
	sbx_job_t *job = reading(open("/dev/zero", O_RDONLY), "head -c 1M | wc -c");

	ck_assert_str_eq(job_output(box, job), "1048576\n");
}
END_TEST

START_TEST(unreadable_fd_is_an_error)
{
	int fd = open("/", O_RDONLY);
	sbx_job_t *job = reading(fd, "cat");

	expect_error(sbx_run_job(box, job), EISDIR, "stdin");
	expect_usable(box);
	close(fd);
	expect_error(sbx_run_job(box, job), EBADF, "stdin");
	expect_usable(box);
	sbx_job_free(job);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("stdin");
	TCase *tests = tcase_create("stdin");

	tcase_set_timeout(tests, slow(60));
	tcase_add_checked_fixture(tests, open_box, close_box);
	tcase_add_loop_test(tests, every_byte_arrives, 0, COUNT(sizes));
	tcase_add_test(tests, latest_source_counts);
	tcase_add_test(tests, unread_input_does_not_reach_the_next_run);
	tcase_add_loop_test(tests, lines_pass_as_they_arrive, 0, 3);
	tcase_add_test(tests, fd_stays_the_callers);
	tcase_add_test(tests, program_gets_a_pipe_and_the_reading_stays_close_behind);
	tcase_add_test(tests, endless_input_ends_with_the_program);
	tcase_add_test(tests, unreadable_fd_is_an_error);
	suite_add_tcase(suite, tests);
	return suite;
}

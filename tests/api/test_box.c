/* Handles: making them, running jobs to their end, and the errors of both. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"
#include "traces.h"

static const struct {
	const char *options[5];
	int error;
	const char *words;
} refusals[] = {
	{ { "read", "/no/such/folder" }, ENOENT, "/no/such/folder" },
	{ { "write", "/no/such/folder:/data" }, ENOENT, "/no/such/folder" },
	{ { "python", "/no/such/python" }, ENOENT, "/no/such/python" },
	{ { "node", "no-such-node" }, ENOENT, "no-such-node" },
	{ { "cgroup", "/no/such/group" }, ENOENT, "/no/such/group" },
	{ { "schema", "/no/such/schema" }, ENOENT, "/no/such/schema" },
	{ { "schema-json", "{\"type\": 1}" }, EINVAL, "schema" },
	{ { "schema", "/dev/null", "schema-json", "{}" }, EINVAL, "not both" },
	{ { "cgroup", "none", "cpus", "1" }, EOPNOTSUPP, "cpus" },
	{ { "cgroup", "none", "io-rate", "1M" }, EOPNOTSUPP, "io-rate" },
	{ { "cgroup", "none", "require", "cgroup" }, EOPNOTSUPP, "require: cgroup" },
};

static const char *const pool_sizes[] = { "0", "1", "4" };

START_TEST(defaults_run_every_language)
{
	const char *const snippets[][2] = { { "python", "print(input.__name__)" },
					    { "javascript", "console.log('in' + 'put')" },
					    { "bash", "cat; echo input" } };
	sbx_t *box = NULL;

	expect_ok(sbx_create(NULL, &box));
	ck_assert_ptr_null(sbx_result(box));
	for (size_t i = 0; i < COUNT(snippets); i++) {
		expect_ok(sbx_run(box, snippets[i][0], snippets[i][1]));
		ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "input\n");
	}
	sbx_destroy(box);
}
END_TEST

START_TEST(each_run_is_fresh)
{
	sbx_t *box = box_with(WORDS("prepare", pool_sizes[_i]));

	for (int i = 0; i < 6; i++)
		ck_assert_str_eq(output_of(box, "ls; ls /tmp; touch a /tmp/a"), "");
	sbx_destroy(box);
}
END_TEST

START_TEST(handle_is_unaffected_by_its_config)
{
	sbx_config_t *config = config_with(WORDS("env", "A=before", "read", "."));
	sbx_t *box = NULL;

	expect_ok(sbx_create(config, &box));
	ck_assert_str_eq(sbx_config_get(config, "read", 0), ".");
	expect_ok(sbx_config_set(config, "env", "A=after"));
	sbx_config_free(config);
	ck_assert_str_eq(output_of(box, "echo $A"), "before\n");
	sbx_destroy(box);
}
END_TEST

START_TEST(refusal_names_its_cause_and_leaves_nothing)
{
	sbx_config_t *config = config_with(refusals[_i].options);
	size_t fds = fd_count(getpid());
	sbx_t *box = NULL;

	keep_descendants();
	expect_error(sbx_create(config, &box), refusals[_i].error, refusals[_i].words);
	ck_assert_ptr_null(box);
	ck_assert_uint_eq(fd_count(getpid()), fds);
	ck_assert_uint_eq(descendant_count(), 0);
	sbx_config_free(config);
}
END_TEST

START_TEST(shortage_of_fds_is_named_and_leaves_nothing)
{
	size_t fds = fd_count(getpid());
	struct rlimit usual, few;
	sbx_t *box = NULL;

	keep_descendants();
	getrlimit(RLIMIT_NOFILE, &usual);
	for (few = (struct rlimit){ fds, usual.rlim_max }; !box; few.rlim_cur++) {
		ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &few), 0);

		int status = sbx_create(NULL, &box);

		setrlimit(RLIMIT_NOFILE, &usual);
		if (status == 0)
			break;
		expect_error(status, EMFILE, "open files");
		ck_assert_uint_eq(fd_count(getpid()), fds);
		ck_assert_uint_eq(descendant_count(), 0);
	}
	ck_assert_uint_gt(few.rlim_cur, fds);
	expect_usable(box);
	sbx_destroy(box);
}
END_TEST

START_TEST(failed_run_has_no_result_and_the_next_works)
{
	sbx_job_t *missing = sbx_job_new_argv(WORDS("no-such-program"));
	sbx_job_t *data = sbx_job_new_argv(WORDS("/etc/passwd"));
	sbx_t *box = box_with(NULL);

	expect_usable(box);
	expect_error(sbx_run_job(box, missing), ENOENT, "no-such-program");
	ck_assert_ptr_null(sbx_result(box));
	expect_error(sbx_run_job(box, data), EACCES, "/etc/passwd");
	expect_usable(box);
	expect_error(sbx_run(box, "cobol", ""), EINVAL, "cobol");
	ck_assert_ptr_null(sbx_result(box));
	expect_usable(box);
	sbx_job_free(missing);
	sbx_job_free(data);
	sbx_destroy(box);
}
END_TEST

START_TEST(unenforceable_job_is_refused)
{
	sbx_t *box = box_with(WORDS("cgroup", "none"));
	sbx_job_t *job = bash_job("", WORDS("cpus", "0.5"));

	expect_error(sbx_run_job(box, job), EOPNOTSUPP, "cpus");
	expect_usable(box);
	sbx_job_free(job);
	sbx_destroy(box);
}
END_TEST

START_TEST(null_is_refused)
{
	sbx_job_t *job = bash_job("", NULL);
	sbx_t *box = box_with(NULL);

	expect_error(sbx_create(NULL, NULL), EINVAL, "box is NULL");
	expect_error(sbx_run(NULL, "bash", ""), EINVAL, "box is NULL");
	expect_error(sbx_run(box, NULL, ""), EINVAL, "language is NULL");
	expect_error(sbx_run(box, "bash", NULL), EINVAL, "code is NULL");
	expect_error(sbx_run_job(NULL, job), EINVAL, "box is NULL");
	expect_error(sbx_run_job(box, NULL), EINVAL, "job is NULL");
	expect_error(sbx_start(NULL, job), EINVAL, "box is NULL");
	expect_error(sbx_start(box, NULL), EINVAL, "job is NULL");
	expect_error(sbx_fd(NULL), EINVAL, "box is NULL");
	expect_error(sbx_wait(NULL, 0), EINVAL, "box is NULL");
	expect_error(sbx_on_output(NULL, NULL, NULL), EINVAL, "box is NULL");
	ck_assert_int_eq(sbx_cancel(NULL), -EINVAL);
	ck_assert_ptr_null(sbx_result(NULL));
	sbx_destroy(NULL);
	sbx_destroy(box);
	sbx_job_free(job);
}
END_TEST

/* Check's own process shares the group, so on no host is there anything to adopt. */
START_TEST(shared_cgroup_is_not_adopted)
{
	char before[4096] = "", after[4096] = "";
	FILE *file = fopen("/proc/self/cgroup", "re");

	ck_assert_uint_gt(fread(before, 1, sizeof(before) - 1, file), 0);

	int status = sbx_cgroup_adopt();

	if (strstr(before, "/sbx-host\n"))
		expect_ok(status);
	else
		expect_error(status, status == -EBUSY ? EBUSY : EOPNOTSUPP, "cgroup");
	rewind(file);
	ck_assert_uint_gt(fread(after, 1, sizeof(after) - 1, file), 0);
	ck_assert_str_eq(after, before);
	fclose(file);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("box");
	TCase *tests = tcase_create("box");

	tcase_set_timeout(tests, slow(60));
	tcase_add_test(tests, defaults_run_every_language);
	tcase_add_loop_test(tests, each_run_is_fresh, 0, COUNT(pool_sizes));
	tcase_add_test(tests, handle_is_unaffected_by_its_config);
	tcase_add_loop_test(tests, refusal_names_its_cause_and_leaves_nothing, 0, COUNT(refusals));
	tcase_add_test(tests, shortage_of_fds_is_named_and_leaves_nothing);
	tcase_add_test(tests, failed_run_has_no_result_and_the_next_works);
	tcase_add_test(tests, unenforceable_job_is_refused);
	tcase_add_test(tests, null_is_refused);
	tcase_add_test(tests, shared_cgroup_is_not_adopted);
	suite_add_tcase(suite, tests);
	return suite;
}

/* Each of the library's allocations fails in turn. The linker sends them here. */
#include <unistd.h>

#include "expect.h"
#include "traces.h"

static long allowed = -1; /* allocations until the one that fails */

#define WRAP(name, parameters, arguments)                                                          \
	void *__real_##name parameters;                                                            \
	void *__wrap_##name parameters;                                                            \
	void *__wrap_##name parameters                                                             \
	{                                                                                          \
		if (allowed < 0 || allowed-- > 0)                                                  \
			return __real_##name arguments;                                            \
		errno = ENOMEM;                                                                    \
		return NULL;                                                                       \
	}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))

/* Check may be linked statically, so nothing is asserted while allocations can fail. */
static void fail_each_allocation(int (*step)(void))
{
	for (long count = 0;; count++) {
		allowed = count;

		int status = step();
		bool failed = allowed < 0;

		allowed = -1;
		if (!failed) {
			expect_ok(status);
			ck_assert_int_gt(count, 3);
			return;
		}
		ck_assert_msg(status == -ENOMEM, "allocation %ld gave %d: %s", count, status,
			      sbx_last_error());
		expect_within(sbx_last_error(), "memory");
	}
}

static sbx_config_t *config;
static sbx_job_t *job;
static sbx_t *box;

static int build_config(void)
{
	sbx_config_t *made = sbx_config_new();
	int status = made ? sbx_config_set(made, "env", "A=1") : -ENOMEM;

	status = status ? status : sbx_config_load(made, "/dev/null");
	sbx_config_free(made);
	return status;
}

static int build_job(void)
{
	sbx_job_t *made = sbx_job_new("bash", "true");
	int status = made ? sbx_job_add_argument(made, "word") : -errno;

	status = status ? status : sbx_job_set(made, "memory", "64M");
	status = status ? status : sbx_job_set_stdin(made, "data", 4);
	status = status ? status : sbx_job_add_file(made, "name", "data", 4);
	sbx_job_free(made);
	return status;
}

static int create(void)
{
	sbx_t *made = NULL;
	int status = sbx_create(config, &made);

	sbx_destroy(made);
	return status;
}

static int run(void)
{
	return sbx_run_job(box, job);
}

START_TEST(config_and_job_give_enomem)
{
	fail_each_allocation(build_config);
	fail_each_allocation(build_job);
}
END_TEST

START_TEST(create_gives_enomem_and_leaves_nothing)
{
	size_t fds = fd_count(getpid());

	config = config_with(WORDS("secret", "hunter2-hunter2", "read", "/usr/share:/data",
				   "schema-json", "{\"type\": \"integer\"}"));
	fail_each_allocation(create);
	ck_assert_uint_eq(fd_count(getpid()), fds);
	ck_assert_uint_eq(descendant_count(), 0);
	sbx_config_free(config);
}
END_TEST

START_TEST(run_gives_enomem_and_the_handle_recovers)
{
	box = box_with(NULL);
	job = bash_job("tee file; exit 1", WORDS("secret", "hunter2-hunter2", "env", "A=1"));
	expect_ok(sbx_job_set_stdin(job, "a hunter2-hunter2", 17));
	fail_each_allocation(run);
	ck_assert_str_eq(sbx_result_stdout(sbx_result(box), NULL), "a [REDACTED]");
	sbx_job_free(job);
	sbx_destroy(box);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("no_memory");
	TCase *tests = tcase_create("no_memory");

	tcase_set_timeout(tests, slow(60));
	tcase_add_test(tests, config_and_job_give_enomem);
	tcase_add_test(tests, create_gives_enomem_and_leaves_nothing);
	tcase_add_test(tests, run_gives_enomem_and_the_handle_recovers);
	suite_add_tcase(suite, tests);
	return suite;
}

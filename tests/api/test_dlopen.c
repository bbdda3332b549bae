/* The library as a plug-in or a foreign-function interface loads it. */
#include <dlfcn.h>
#include <sandbox/sandbox.h>
#include <unistd.h>

#include "harness.h"
#include "traces.h"

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

START_TEST(library_loads_runs_and_unloads)
{
	size_t fds = fd_count(getpid());

	for (int round = 0; round < 3; round++) {
		ck_assert_ptr_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));

		void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
		sbx_t *box = NULL;

		ck_assert_msg(library, "%s", dlerror());
		ck_assert_int_eq(CALL(sbx_create, NULL, &box), 0);
		ck_assert_int_eq(CALL(sbx_run, box, "bash", "echo loaded"), 0);
		ck_assert_str_eq(CALL(sbx_result_stdout, CALL(sbx_result, box), NULL), "loaded\n");
		ck_assert_int_lt(CALL(sbx_run, box, "cobol", ""), 0);
		ck_assert_str_ne(CALL(sbx_last_error), "");
		CALL(sbx_destroy, box);
		ck_assert_int_eq(dlclose(library), 0);
	}
	ck_assert_uint_eq(fd_count(getpid()), fds);
	ck_assert_uint_eq(descendant_count(), 0);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("dlopen");
	TCase *tests = tcase_create("dlopen");

	tcase_set_timeout(tests, slow(60));
	tcase_add_test(tests, library_loads_runs_and_unloads);
	suite_add_tcase(suite, tests);
	return suite;
}

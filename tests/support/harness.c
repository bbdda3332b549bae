#include "harness.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Shared with the child that Check forks for each test. */
static int *skipped;

void skip_test(const char *reason)
{
	printf("skipped %s: %s\n", tcase_name(), reason);
	fflush(stdout);
	++*skipped;
	_exit(0);
}

const char *shared_path(const char *name)
{
	static char path[PATH_MAX];
	const char *folder = getenv("SBX_TEST_SHARED");

	snprintf(path, sizeof(path), "%s/%s", folder ? folder : SOURCE_ROOT "/../shared", name);
	return access(path, R_OK) == 0 ? path : NULL;
}

double slow(double seconds)
{
	const char *factor = getenv("SBX_TEST_SLOWDOWN");

	return factor ? seconds * strtod(factor, NULL) : seconds;
}

int main(void)
{
	skipped = mmap(NULL, sizeof(*skipped), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (skipped == MAP_FAILED)
		return 1;

	SRunner *runner = srunner_create(test_suite());

	srunner_run_all(runner, CK_ENV);

	int failed = srunner_ntests_failed(runner);
	int passed = srunner_ntests_run(runner) - failed - *skipped;

	srunner_free(runner);
	printf("%s: %d passed, %d failed, %d skipped\n", program_invocation_short_name, passed,
	       failed, *skipped);
	return failed != 0;
}

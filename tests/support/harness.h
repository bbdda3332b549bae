/* The main() of every Check program: each defines test_suite(), and ends with a line of counts. */
#pragma once

#include <check.h>

Suite *test_suite(void);

/* Ends the running test as skipped. The reason is printed, and the skip is counted. */
_Noreturn void skip_test(const char *reason);

/* The path of a file in the optional test data beside the checkout, or NULL without it. */
const char *shared_path(const char *name);

/* Stretches a time allowance by SBX_TEST_SLOWDOWN, for emulated machines. */
double slow(double seconds);

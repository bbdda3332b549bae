/* The input is a policy file, and also a value for every option. */
#include <sandbox/sandbox.h>

#include "fuzz.h"
#include "policy/policy.h"
#include "util/cleanup.h"

static void check_status(int status)
{
	if (status != 0 && status != -EINVAL && status != -E2BIG && status != -ENAMETOOLONG)
		abort();
	if (status != 0 && !*sbx_last_error())
		abort();
}

static void check_range(const struct option *option, uint64_t number)
{
	uint64_t least, most;

	if (!option->least || (number == UNLIMITED && option->flags & MAY_BE_NONE))
		return;
	if (option_parse(option, option->least, &least) < 0 ||
	    option_parse(option, option->most, &most) < 0 || number < least || number > most)
		abort();
}

static void try_as_value(const char *value)
{
	for (int id = 0; id < OPTION_COUNT; id++) {
		uint64_t number;
		int status = option_parse(&options[id], value, &number);

		check_status(status);
		if (status == 0)
			check_range(&options[id], number);
	}
}

/* A refused file changes nothing. What an accepted one set, the launcher must accept too. */
static void try_as_file(const char *text, size_t size)
{
	auto_policy struct policy policy = { 0 };
	auto_policy struct policy copy = { 0 };
	int status = policy_read(&policy, "input", text, size);

	check_status(status);
	if (policy_merge(&copy, &policy) < 0 || policy_check_narrows(&policy, &copy) < 0)
		abort();
	for (int id = 0; id < OPTION_COUNT; id++) {
		if (status < 0 && policy_has(&policy, id))
			abort();
		check_range(&options[id], policy_number(&policy, id));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *value = strndup((const char *)data, size);

	try_as_value(value);
	try_as_file((const char *)data, size);
	return 0;
}

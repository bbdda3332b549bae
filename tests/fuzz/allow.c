/* The input is an `allow` rule. */
#include "policy/allow.h"

#include "fuzz.h"
#include "util/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *rule = strndup((const char *)data, size);
	auto_strings struct strings rules = { 0 };

	if (!rule || allow_check(rule) < 0 || strings_add(&rules, rule) < 0)
		return 0;
	/* A rule covers itself, and only "none" fits within no rules at all. */
	if (allow_check_narrows(&rules, &rules) < 0 ||
	    (allow_check_narrows(&(struct strings){ 0 }, &rules) == 0) != !strchr(rule, ':'))
		abort();
	return 0;
}

/* What `allow` rules mean, and which jobs may use them. No socket is opened here. */
#include <arpa/inet.h>
#include <sandbox/sandbox.h>

#include "harness.h"
#include "policy/allow.h"
#include "policy/policy.h"
#include "util/cleanup.h"

/* Rules are separated by semicolons. */
static void set_rules(struct policy *policy, const char *rules)
{
	auto_free char *copy = strdup(rules);

	for (char *rest = copy, *rule; *rules && (rule = strsep(&rest, ";"));)
		ck_assert_msg(policy_set(policy, OPTION_ALLOW, rule) == 0, "%s", sbx_last_error());
}

static bool permits(const struct policy *policy, const char *host, uint16_t port)
{
	struct range v4 = RANGE_V4(0, 0, 0, 0, 0);
	struct allowlist list;
	bool permitted;

	ck_assert_int_eq(allowlist_read(&list, &policy->value[OPTION_ALLOW]), 0);
	if (inet_pton(AF_INET, host, v4.base.s6_addr + 12) || inet_pton(AF_INET6, host, &v4.base))
		permitted = allowlist_has_address(&list, &v4.base, port);
	else
		permitted = allowlist_has_name(&list, host, port);
	allowlist_free(&list);
	return permitted;
}

static const struct {
	const char *rules, *host;
	uint16_t port;
	bool permitted;
} meanings[] = {
	{ "", "a.test", 443, false },
	{ "none", "a.test", 443, false },
	{ "None", "::2", 443, false },
	{ "a.test:443", "a.test", 443, true },
	{ " A.Test.:443\t", "a.test", 443, true },
	{ "a.test:443", "a.test", 80, false },
	{ "a.test:443", "b.a.test", 443, false },
	{ "a.test:443", "ba.test", 443, false },
	{ "a.test:443", "::2", 443, false },
	{ "*.a.test:443", "b.a.test", 443, true },
	{ "*.a.test:443", "c.b.a.test", 443, true },
	{ "*.a.test:443", "a.test", 443, false },
	{ "*.a.test:443", "ba.test", 443, false },
	{ "*.a.test:443", "b.a.test.other", 443, false },
	{ "a.test:80, 443,8000-8100", "a.test", 8100, true },
	{ "a.test:80,443,8000-8100", "a.test", 8101, false },
	{ "a.test:80;b.test:443", "a.test", 443, false },
	{ "192.0.2.1:80", "192.0.2.1", 80, true },
	{ "192.0.2.1:80", "192.0.2.2", 80, false },
	{ "192.0.2.64/26:80", "192.0.2.127", 80, true },
	{ "192.0.2.64/26:80", "192.0.2.128", 80, false },
	{ "[::ffff:192.0.2.1]:80", "192.0.2.1", 80, true },
	{ "[2001:db8::1]:80", "2001:db8::1", 80, true },
	{ "[2001:db8::/33]:80", "2001:db8:7fff::1", 80, true },
	{ "[2001:db8::]/33:80", "2001:db8:8000::1", 80, false },
	{ "2001:db8::/32:80", "2001:db8::1", 80, true },
	{ "[::/0]:80", "192.0.2.1", 80, false },
	{ "[::/0]:80", "::1", 80, false },
	{ "[::1]:80", "::1", 80, true },
	{ "0.0.0.0/0:80", "2001:db8::1", 80, false },
	{ "0.0.0.0/0:80", "a.test", 80, false },
	{ "0.0.0.0/0:80", "10.0.0.1", 80, true },
	{ "0.0.0.0/0:80", "127.0.0.1", 80, false },
	{ "0.0.0.0/0:80", "169.254.7.7", 80, false },
	{ "0.0.0.0/0:80", "100.100.100.200", 80, false },
	{ "[::/0]:80", "64:ff9b::a9fe:707", 80, false },
	{ "[::/0]:80", "64:ff9b::c000:201", 80, true },
	{ "127.0.0.0/8:80", "127.0.0.1", 80, true },
};

START_TEST(rule_opens_what_it_names)
{
	auto_policy struct policy policy = { 0 };

	set_rules(&policy, meanings[_i].rules);
	ck_assert_int_eq(permits(&policy, meanings[_i].host, meanings[_i].port),
			 meanings[_i].permitted);
}

static const char *const malformed[][2] = {
	{ "a.test", "no port" },
	{ "[::1]", "no port" },
	{ "https://a.test", "not a URL" },
	{ ":80", "host name" },
	{ "a.test:", "ports from 1" },
	{ "a.test:0", "ports from 1" },
	{ "a.test:65536", "ports from 1" },
	{ "a.test:4294967376", "ports from 1" },
	{ "a.test:+80", "ports from 1" },
	{ "a.test:*", "ports from 1" },
	{ "a.test:90-80", "ports from 1" },
	{ "a.test:80,", "ports from 1" },
	{ "a.test:443/path", "ports from 1" },
	{ "a.test:1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17", "several rules" },
	{ "*:80", "wildcard" },
	{ "a.*.test:80", "wildcard" },
	{ "*a.test:80", "wildcard" },
	{ "a..test:80", "host name" },
	{ ".a.test:80", "host name" },
	{ "a b.test:80", "host name" },
	{ "user@a.test:80", "host name" },
	{ "b\u00fccher.test:80", "xn--" },
	{ "0x7f000001:80", "host name" },
	{ "*.1:80", "host name" },
	{ "127.1:80", "not an IP address" },
	{ "010.0.0.1:80", "not an IP address" },
	{ "256.0.0.1:80", "not an IP address" },
	{ "[fe80::1%lo]:80", "not an IP address" },
	{ "10.0.0.0/33:80", "prefix length" },
	{ "10.0.0.1/8:80", "bits set" },
	{ "0.0.0.0:80", "no host's" },
	{ "::1:80", "brackets" },
	{ "[::1:80", "[IPV6]:PORT" },
};

START_TEST(malformed_rule_is_refused_with_its_fault)
{
	sbx_config_t *config = sbx_config_new();

	ck_assert_int_eq(sbx_config_set(config, "allow", malformed[_i][0]), -EINVAL);
	ck_assert_msg(strstr(sbx_last_error(), malformed[_i][1]), "%s", sbx_last_error());
	ck_assert_ptr_null(sbx_config_get(config, "allow", 0));
	sbx_config_free(config);
}

static const struct {
	const char *handle, *job;
	bool narrows;
} narrowings[] = {
	{ "", "none", true },
	{ "", "a.test:80", false },
	{ "a.test:80;b.test:80", "B.test:80", true },
	{ "a.test:80", "a.test:80;b.test:80", false },
	{ "a.test:80", "a.test:80,81", false },
	{ "a.test:80;*.test:81-90", "a.test:80-90", true },
	{ "a.test:80;*.test:82-90", "a.test:80-90", false },
	{ "*.a.test:80", "*.a.test:80;*.b.a.test:80;b.a.test:80", true },
	{ "*.a.test:80", "a.test:80", false },
	{ "*.a.test:80", "*.test:80", false },
	{ "a.test:80", "*.a.test:80", false },
	{ "10.0.0.0/8:1-65535", "10.1.0.0/16:80;10.0.0.1:65535", true },
	{ "10.0.0.0/16:80", "10.0.0.0/8:80", false },
	{ "0.0.0.0/0:80", "127.0.0.1:80", false },
	{ "[::/0]:80", "0.0.0.0/0:80", false },
};

START_TEST(job_may_only_narrow)
{
	auto_policy struct policy handle = { 0 };
	auto_policy struct policy job = { 0 };

	set_rules(&handle, narrowings[_i].handle);
	set_rules(&job, narrowings[_i].job);
	ck_assert_int_eq(policy_check_narrows(&handle, &job), narrowings[_i].narrows ? 0 : -EPERM);
}

START_TEST(rules_of_a_job_replace_the_handles)
{
	auto_policy struct policy policy = { 0 };

	set_rules(&policy, "*.test:80");
	ck_assert_int_eq(policy_set_for_job(&policy, OPTION_ALLOW, "a.test:80"), 0);
	ck_assert_int_eq(policy_set_for_job(&policy, OPTION_ALLOW, "b.test:80"), 0);
	ck_assert(permits(&policy, "a.test", 80) && permits(&policy, "b.test", 80));
	ck_assert(!permits(&policy, "c.test", 80));
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("rules");
	TCase *all = tcase_create("all");

	tcase_add_loop_test(all, rule_opens_what_it_names, 0, ARRAY_SIZE(meanings));
	tcase_add_loop_test(all, malformed_rule_is_refused_with_its_fault, 0,
			    ARRAY_SIZE(malformed));
	tcase_add_loop_test(all, job_may_only_narrow, 0, ARRAY_SIZE(narrowings));
	tcase_add_test(all, rules_of_a_job_replace_the_handles);
	suite_add_tcase(suite, all);
	return suite;
}

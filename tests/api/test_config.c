/* Configs, the options table and the reading of values. */
#include <stdio.h>
#include <stdlib.h>

#include "expect.h"

/* clang-format off */
static const struct {
	const char *key, *value;
	uint64_t number;
} readings[] = {
	{ "memory", "512M", 512 * MIB }, { "memory", "512MiB", 512 * MIB },
	{ "memory", "512 mb", 512 * MIB }, { "memory", "0.5G", 512 * MIB },
	{ "memory", ".5gi", 512 * MIB }, { "memory", " 512m\t", 512 * MIB },
	{ "memory", "536870912", 512 * MIB }, { "memory", "64T", UINT64_C(64) << 40 },
	{ "output", "1", 1 }, { "output", "010", 10 }, { "output", "1.5K", 1536 },
	{ "output", "1.000000000000000000000000000000000000000000000001k", KIB },
	{ "timeout", "30", 30000000 }, { "timeout", "1.5s", 1500000 },
	{ "timeout", "500ms", 500000 }, { "timeout", "2m", 120000000 },
	{ "timeout", "1 Hour", 3600000000 }, { "timeout", "0.001", 1000 },
	{ "timeout", "None", UINT64_MAX }, { "io-rate", "none", UINT64_MAX },
	{ "CPU_Time", "5.", 5000000 }, { "cpus", "0.25", 250 }, { "cpus", "2", 2000 },
	{ "processes", "64", 64 }, { "processes", "64.0", 64 }, { "prepare", "0", 0 },
	{ "sanitize", "on", 1 }, { "sanitize", "TRUE", 1 }, { "sanitize", "1", 1 },
	{ "sanitize", "Off", 0 }, { "sanitize", "false", 0 }, { "sanitize", "0", 0 },
};

static const struct {
	const char *key, *value, *words;
} mistakes[] = {
	{ "memroy", "1G", "unknown option 'memroy'" }, { "", "1", "unknown option" },
	{ "memory", "lots", "memory: bad value 'lots': expected a size" },
	{ "memory", "", "a size" }, { "memory", "G", "a size" }, { "memory", ".", "a size" },
	{ "memory", "-1", "a size" }, { "memory", "1e9", "a size" }, { "memory", "0x10M", "a size" },
	{ "memory", "1,5G", "a size" }, { "memory", "1.2.3G", "a size" },
	{ "memory", "1G 2M", "a size" }, { "memory", "5s", "a size" }, { "memory", "none", "a size" },
	{ "memory", "512", "from 4M to 64T" }, { "memory", "65T", "from 4M to 64T" },
	/* These wrap to a sound value in 64 bits. */
	{ "memory", "18446744074246422528", "from 4M" }, { "memory", "16777217T", "from 4M" },
	{ "timeout", "99999999999999999999999999999999999999999999h", "from 1ms" },
	{ "timeout", "18446744073709.551615", "from 1ms" },
	{ "timeout", "0", "or none" }, { "timeout", "5G", "a time" }, { "timeout", "inf", "a time" },
	{ "processes", "1.5", "a whole number" }, { "processes", "0", "from 1" },
	{ "processes", "1k", "a whole number" }, { "cpus", "0.001", "from 0.01" },
	{ "sanitize", "maybe", "on or off" }, { "sanitize", "", "on or off" },
	{ "provider", "chroot", "one of native" }, { "require", "luck", "one of namespaces" },
	{ "env", "NAME", "NAME=VALUE" }, { "env", "=x", "NAME=VALUE" },
	{ "read", "", "empty" }, { "write", ":/data", "PATH:AS" }, { "secret", "", "empty" },
};

static const struct {
	const char *name, *language;
} language_names[] = {
	{ "python", "python" }, { "PY", "python" }, { "Python3", "python" },
	{ "JavaScript", "javascript" }, { "js", "javascript" }, { "node", "javascript" },
	{ "mjs", "javascript" }, { "bash", "bash" }, { "sh", "bash" },
	{ "ruby", NULL }, { "", NULL }, { NULL, NULL },
};
/* clang-format on */

START_TEST(value_is_read)
{
	sbx_config_t *config = config_with(WORDS(readings[_i].key, readings[_i].value));
	uint64_t number;

	expect_ok(sbx_option_parse(readings[_i].key, readings[_i].value, &number));
	ck_assert_uint_eq(number, readings[_i].number);
	ck_assert_str_eq(sbx_config_get(config, readings[_i].key, 0), readings[_i].value);
	sbx_config_free(config);
}
END_TEST

START_TEST(mistake_is_named_and_changes_nothing)
{
	sbx_config_t *config = config_with(WORDS("memory", "1G"));
	const char *key = mistakes[_i].key;
	uint64_t number = 7;

	expect_error(sbx_config_set(config, key, mistakes[_i].value), EINVAL, mistakes[_i].words);
	ck_assert_pstr_eq(sbx_config_get(config, key, 0), strcmp(key, "memory") ? NULL : "1G");
	expect_error(sbx_option_parse(key, mistakes[_i].value, &number), EINVAL, key);
	ck_assert_uint_eq(number, 7);
	sbx_config_free(config);
}
END_TEST

START_TEST(list_appends_and_other_options_replace)
{
	sbx_config_t *config =
		config_with(WORDS("env", "A=1", "timeout", "1", "ENV", "B=", "timeout", "2"));

	ck_assert_str_eq(sbx_config_get(config, "env", 0), "A=1");
	ck_assert_str_eq(sbx_config_get(config, "env", 1), "B=");
	ck_assert_ptr_null(sbx_config_get(config, "env", 2));
	ck_assert_str_eq(sbx_config_get(config, "timeout", 0), "2");
	ck_assert_ptr_null(sbx_config_get(config, "timeout", 1));
	ck_assert_ptr_null(sbx_config_get(config, "memory", 0));
	sbx_config_free(config);
}
END_TEST

START_TEST(list_has_a_limit)
{
	sbx_config_t *config = sbx_config_new();
	size_t count = 0;

	while (count < 100000 && sbx_config_set(config, "env", "A=1") == 0)
		count++;
	ck_assert_uint_ge(count, 1000);
	expect_error(sbx_config_set(config, "env", "A=1"), E2BIG, "env: past the limit");
	ck_assert_ptr_null(sbx_config_get(config, "env", count));
	sbx_config_free(config);
}
END_TEST

START_TEST(refused_secret_stays_out_of_the_message)
{
	static char value[MIB] = "KEY=hunter2";
	sbx_config_t *config = sbx_config_new();

	memset(value + strlen(value), 'x', sizeof(value) - strlen(value) - 1);
	expect_error(sbx_config_set(config, _i ? "env" : "secret", value), E2BIG, "limit");
	ck_assert_ptr_null(strstr(sbx_last_error(), "hunter2"));
	sbx_config_free(config);
}
END_TEST

START_TEST(every_option_is_described_and_takes_its_default)
{
	sbx_config_t *config = sbx_config_new();
	size_t count = 0;

	for (const char *key; (key = sbx_option_key(count)); count++) {
		const char *fallback = sbx_option_info(key, "default");
		const char *scope = sbx_option_info(key, "scope");
		sbx_job_t *job = bash_job("", NULL);

		expect_within("time size count number switch choice text list",
			      sbx_option_info(key, "kind"));
		expect_within("limit job handle", scope);
		ck_assert_ptr_null(strchr(sbx_option_info(key, "help"), '\n'));
		if (fallback)
			expect_ok(sbx_config_set(config, key, fallback));
		ck_assert_int_eq(sbx_job_set(job, key, "") == -EPERM, !strcmp(scope, "handle"));
		sbx_job_free(job);
	}
	ck_assert_uint_ge(count, 20);
	ck_assert_ptr_null(sbx_option_key(SIZE_MAX));
	sbx_config_free(config);
}
END_TEST

START_TEST(facts_are_given)
{
	ck_assert_str_eq(sbx_option_info("Cpu_Time", "kind"), "time");
	ck_assert_str_eq(sbx_option_info("memory", "default"), "512M");
	ck_assert_str_eq(sbx_option_info("memory", "scope"), "limit");
	ck_assert_str_eq(sbx_option_info("env", "scope"), "job");
	ck_assert_str_eq(sbx_option_info("read", "scope"), "handle");
	ck_assert_ptr_null(sbx_option_info("read", "default"));
	ck_assert_ptr_null(sbx_option_info("read", "colour"));
	ck_assert_ptr_null(sbx_option_info("colour", "kind"));
}
END_TEST

START_TEST(language_is_known_by_its_names)
{
	ck_assert_pstr_eq(sbx_language(language_names[_i].name), language_names[_i].language);
}
END_TEST

START_TEST(version_is_the_projects)
{
	ck_assert_str_eq(sbx_version(), SBX_VERSION);
}
END_TEST

START_TEST(null_is_refused)
{
	sbx_config_t *config = sbx_config_new();
	uint64_t number;

	ck_assert_str_eq(sbx_last_error(), "");
	expect_error(sbx_config_set(NULL, "memory", "1G"), EINVAL, "config is NULL");
	expect_error(sbx_config_set(config, NULL, "1G"), EINVAL, "key is NULL");
	expect_error(sbx_config_set(config, "memory", NULL), EINVAL, "value is NULL");
	expect_error(sbx_config_load(NULL, "/dev/null"), EINVAL, "config is NULL");
	expect_error(sbx_config_load(config, NULL), EINVAL, "path is NULL");
	expect_error(sbx_option_parse(NULL, "1G", &number), EINVAL, "key is NULL");
	expect_error(sbx_option_parse("memory", NULL, &number), EINVAL, "value is NULL");
	expect_error(sbx_option_parse("memory", "1G", NULL), EINVAL, "number is NULL");
	ck_assert_ptr_null(sbx_config_get(NULL, "memory", 0));
	ck_assert_ptr_null(sbx_config_get(config, NULL, 0));
	ck_assert_ptr_null(sbx_option_info(NULL, "kind"));
	ck_assert_ptr_null(sbx_option_info("memory", NULL));
	sbx_config_free(NULL);
	sbx_config_free(config);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("config");
	TCase *tests = tcase_create("config");

	tcase_set_timeout(tests, slow(60));
	tcase_add_loop_test(tests, value_is_read, 0, COUNT(readings));
	tcase_add_loop_test(tests, mistake_is_named_and_changes_nothing, 0, COUNT(mistakes));
	tcase_add_test(tests, list_appends_and_other_options_replace);
	tcase_add_test(tests, list_has_a_limit);
	tcase_add_loop_test(tests, refused_secret_stays_out_of_the_message, 0, 2);
	tcase_add_test(tests, every_option_is_described_and_takes_its_default);
	tcase_add_test(tests, facts_are_given);
	tcase_add_loop_test(tests, language_is_known_by_its_names, 0, COUNT(language_names));
	tcase_add_test(tests, version_is_the_projects);
	tcase_add_test(tests, null_is_refused);
	suite_add_tcase(suite, tests);
	return suite;
}

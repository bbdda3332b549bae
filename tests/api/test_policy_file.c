/* Policy files, as people save them. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "expect.h"

/* clang-format off */
/* Each says the same. */
static const char *const spellings[] = {
	"cpu-time = 5s\nenv = A=b c\n",
	"cpu-time=5s\nenv=A=b c",
	"\uFEFFcpu-time = 5s\r\nenv = A=b c\r\n",
	"cpu-time = 5s\renv = A=b c\r",
	"\n\n  CPU_TIME\t=\t5s  \n \t\n\tEnv = A=b c\t\n\n",
	"# limits\ncpu-time = 5s # enough\n  # env = B=1\nenv = A=b c\t#\n",
	"cpu-time = \"5s\"\nenv = 'A=b c' # quoted\n",
	"cpu-time = 1s\ncpu-time = 5s\nenv = A=b c\n",
};

static const struct {
	const char *line, *value;
} secrets[] = {
	{ "secret = pass#word", "pass#word" },
	{ "secret = #password", "#password" },
	{ "secret = \" pass #word \"", " pass #word " },
	{ "secret = 'say \"hi\"'", "say \"hi\"" },
	{ "secret = it's==", "it's==" },
	{ "secret = C:\\new\\table", "C:\\new\\table" },
};

static const struct {
	const char *text, *words;
} mistakes[] = {
	{ "memory = 1G\ntimeout 5\n", "line 2: expected KEY = VALUE" },
	{ "memory = 1G\r\n\r\ntimeout: 5\r\n", "line 3: expected KEY = VALUE" },
	{ "[limits]\nmemory = 1G\n", "line 1: expected KEY = VALUE" },
	{ "{\"memory\": \"1G\"}", "line 1: expected KEY = VALUE" },
	{ "env = B=2\nmemroy = 1G\n", "line 2: unknown option 'memroy'" },
	{ "env = B=2\nmemory = lots\n", "line 2: memory: bad value 'lots'" },
	{ "memory =\n", "line 1: memory: bad value ''" },
	{ "secret = \"hunter2\n", "line 1: a quoted value" },
	{ "secret = \"hunter2\" x\n", "line 1: a quoted value" },
	{ "secret hunter2\n", "line 1: expected KEY = VALUE" },
	{ "secret: hunter2==\n", "line 1: expected KEY = VALUE" },
};
/* clang-format on */

static int load(sbx_config_t *config, const char *text, size_t size)
{
	int fd = memfd_create("policy", 0);
	char path[32];

	ck_assert_int_eq(write(fd, text, size), size);
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	return sbx_config_load(config, path);
}

START_TEST(spelling_makes_no_difference)
{
	sbx_config_t *config = config_with(WORDS("env", "FIRST=1", "memory", "64M"));

	expect_ok(load(config, spellings[_i], strlen(spellings[_i])));
	ck_assert_str_eq(sbx_config_get(config, "cpu-time", 0), "5s");
	ck_assert_str_eq(sbx_config_get(config, "memory", 0), "64M");
	ck_assert_str_eq(sbx_config_get(config, "env", 0), "FIRST=1");
	ck_assert_str_eq(sbx_config_get(config, "env", 1), "A=b c");
	ck_assert_ptr_null(sbx_config_get(config, "env", 2));
	sbx_config_free(config);
}
END_TEST

START_TEST(value_keeps_its_punctuation)
{
	sbx_config_t *config = sbx_config_new();

	expect_ok(load(config, secrets[_i].line, strlen(secrets[_i].line)));
	ck_assert_str_eq(sbx_config_get(config, "secret", 0), secrets[_i].value);
	sbx_config_free(config);
}
END_TEST

START_TEST(mistake_names_its_line_and_applies_nothing)
{
	sbx_config_t *config = config_with(WORDS("memory", "64M"));

	expect_error(load(config, mistakes[_i].text, strlen(mistakes[_i].text)), EINVAL,
		     mistakes[_i].words);
	expect_within(sbx_last_error(), "/dev/fd/");
	ck_assert_ptr_null(strstr(sbx_last_error(), "hunter2"));
	ck_assert_str_eq(sbx_config_get(config, "memory", 0), "64M");
	ck_assert_ptr_null(sbx_config_get(config, "env", 0));
	sbx_config_free(config);
}
END_TEST

START_TEST(unreadable_file_is_named)
{
	static const char utf16[] = "\xff\xfem\0e\0m\0";
	sbx_config_t *config = sbx_config_new();

	expect_error(sbx_config_load(config, "/no/such.policy"), ENOENT, "/no/such.policy");
	expect_error(sbx_config_load(config, "/usr"), EISDIR, "/usr");
	expect_error(sbx_config_load(config, "/dev/zero"), EFBIG, "limit");
	expect_error(load(config, utf16, sizeof(utf16) - 1), EINVAL, "save it as UTF-8");
	expect_ok(load(config, "", 0));
	sbx_config_free(config);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("policy_file");
	TCase *tests = tcase_create("policy_file");

	tcase_set_timeout(tests, slow(60));
	tcase_add_loop_test(tests, spelling_makes_no_difference, 0, COUNT(spellings));
	tcase_add_loop_test(tests, value_keeps_its_punctuation, 0, COUNT(secrets));
	tcase_add_loop_test(tests, mistake_names_its_line_and_applies_nothing, 0, COUNT(mistakes));
	tcase_add_test(tests, unreadable_file_is_named);
	suite_add_tcase(suite, tests);
	return suite;
}

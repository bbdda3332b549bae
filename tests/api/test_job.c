/* Jobs: code, arguments, options and input files. */
#include <stdio.h>
#include <stdlib.h>

#include "expect.h"

static const struct {
	const char *language, *code;
} echoes[] = {
	{ "python", "import sys; print(*sys.argv[1:], sep='|')" },
	{ "JS", "console.log(process.argv.slice(2).join('|'))" },
	{ "sh", "IFS='|'; echo \"$*\"" },
};

static const char *const bad_names[] = { "",	   ".",	  "..",	 "/etc/x", "../x",
					 "a/../x", "./x", "a/.", "a//x",   "a/" };

static const char *const clashes[][2] = {
	{ "a", "a" },
	{ "a", "a/b" },
	{ "a/b/c", "a/b" },
};

static const char *const limits[][3] = {
	/* the key, the handle's value, one above it */
	{ "timeout", "20", "21" },  { "timeout", "20", "none" }, { "cpu-time", "9", "1m" },
	{ "memory", "64M", "65M" }, { "processes", "9", "10" },	 { "disk", "1M", "1G" },
	{ "output", "1K", "1025" }, { "max-files", "0", "1" },	 { "max-file-bytes", "1", "2" },
};

static char *filled(size_t size, char byte)
{
	char *text = calloc(size + 1, 1);

	return memset(text, byte, size);
}

static int creation(sbx_job_t *job)
{
	int status = job ? 0 : -errno;

	sbx_job_free(job);
	return status;
}

START_TEST(arguments_reach_code_as_they_are)
{
	sbx_t *box = box_with(NULL);
	sbx_job_t *job = sbx_job_new(echoes[_i].language, echoes[_i].code);

	for (const char *const *word = WORDS("--help", "", "a b", "$(id) '*"); *word; word++)
		expect_ok(sbx_job_add_argument(job, *word));
	ck_assert_str_eq(job_output(box, job), "--help||a b|$(id) '*\n");
	sbx_destroy(box);
}
END_TEST

START_TEST(argv_is_found_on_the_path)
{
	sbx_t *box = box_with(NULL);
	sbx_job_t *job = sbx_job_new_argv(WORDS("printf", "%s-%s", "$HOME"));

	expect_ok(sbx_job_add_argument(job, "more"));
	ck_assert_str_eq(job_output(box, job), "$HOME-more");
	sbx_destroy(box);
}
END_TEST

START_TEST(code_has_a_size_and_may_hold_nuls)
{
	static const char code[] = "console.log('a\0b'.length)junk";
	sbx_t *box = box_with(NULL);

	ck_assert_str_eq(job_output(box, sbx_job_new_code("js", code, sizeof(code) - 5)), "3\n");
	ck_assert_str_eq(job_output(box, sbx_job_new_code("bash", "", 0)), "");
	sbx_destroy(box);
}
END_TEST

START_TEST(code_runs_up_to_its_limit)
{
	const size_t size = SBX_CODE_MAX_SIZE;
	char *code = filled(size + 1, '#');
	sbx_t *box = box_with(NULL);

	memcpy(code + size - 9, "\nprint(1)", 10);
	ck_assert_str_eq(job_output(box, sbx_job_new_code("python", code, size)), "1\n");
	expect_error(creation(sbx_job_new_code("python", code, size + 1)), E2BIG, "32 MiB");
	sbx_destroy(box);
	free(code);
}
END_TEST

START_TEST(bad_job_is_named)
{
	expect_error(creation(sbx_job_new("cobol", "")), EINVAL, "unknown language 'cobol'");
	expect_error(creation(sbx_job_new(NULL, "")), EINVAL, "language is NULL");
	expect_error(creation(sbx_job_new("bash", NULL)), EINVAL, "code is NULL");
	expect_error(creation(sbx_job_new_code("py", "\xff\xfe\x31", 4)), EINVAL, "UTF-16");
	expect_error(creation(sbx_job_new_argv(NULL)), EINVAL, "argv");
	expect_error(creation(sbx_job_new_argv((const char *[]){ NULL })), EINVAL, "no program");
	expect_error(creation(sbx_job_new_argv(WORDS(""))), EINVAL, "no program");
}
END_TEST

START_TEST(null_is_refused)
{
	sbx_job_t *job = bash_job("", NULL);

	expect_error(sbx_job_add_argument(NULL, "a"), EINVAL, "job is NULL");
	expect_error(sbx_job_add_argument(job, NULL), EINVAL, "argument is NULL");
	expect_error(sbx_job_set(NULL, "memory", "1G"), EINVAL, "job is NULL");
	expect_error(sbx_job_set(job, NULL, "1G"), EINVAL, "key is NULL");
	expect_error(sbx_job_set(job, "memory", NULL), EINVAL, "value is NULL");
	expect_error(sbx_job_set_stdin(NULL, "", 0), EINVAL, "job is NULL");
	expect_error(sbx_job_set_stdin(job, NULL, 1), EINVAL, "data is NULL");
	expect_error(sbx_job_set_stdin_fd(NULL, 0), EINVAL, "job is NULL");
	expect_error(sbx_job_add_file(NULL, "a", "", 0), EINVAL, "job is NULL");
	expect_error(sbx_job_add_file(job, NULL, "", 0), EINVAL, "name is NULL");
	expect_error(sbx_job_add_executable(job, "a", NULL, 1), EINVAL, "data is NULL");
	sbx_job_free(NULL);
	sbx_job_free(job);
}
END_TEST

/* What the library accepts, execve must accept too. */
START_TEST(largest_arguments_and_environment_run)
{
	char *word = filled(128 * KIB, 'x'), expected[32];
	sbx_job_t *job = bash_job("echo $# ${#1} ${#A}", NULL);
	sbx_t *box = box_with(NULL);
	size_t count = 1;

	expect_error(sbx_job_add_argument(job, word), E2BIG, "128 KiB");
	expect_ok(sbx_job_add_argument(job, ++word));
	while (sbx_job_add_argument(job, _i ? word : "") == 0)
		count++;
	expect_within(sbx_last_error(), "1 MiB");
	word[1] = '=';
	for (word[0] = 'A'; sbx_job_set(job, "env", word) == 0;)
		word[0]++;
	snprintf(expected, sizeof(expected), "%zu 131071 131069\n", count);
	ck_assert_str_eq(job_output(box, job), expected);
	sbx_destroy(box);
	free(word - 1);
}
END_TEST

START_TEST(job_runs_again_and_on_any_handle)
{
	sbx_t *boxes[] = { box_with(WORDS("env", "WHO=0")), box_with(WORDS("env", "WHO=1")) };
	sbx_job_t *job = bash_job("cat - file; echo $WHO; echo changed >file", NULL);
	char data[] = "in ";

	expect_ok(sbx_job_set_stdin(job, data, 3));
	expect_ok(sbx_job_add_file(job, "file", data, 3));
	data[0] = '!';
	for (int i = 0; i < 4; i++) {
		expect_ok(sbx_run_job(boxes[i % 2], job));
		ck_assert_str_eq(sbx_result_stdout(sbx_result(boxes[i % 2]), NULL),
				 i % 2 ? "in in 1\n" : "in in 0\n");
	}
	sbx_job_free(job);
	sbx_destroy(boxes[0]);
	sbx_destroy(boxes[1]);
}
END_TEST

START_TEST(option_is_for_one_job_alone)
{
	const char *code = "echo $A $B $LANG";
	sbx_t *box = box_with(WORDS("env", "A=handle", "env", "B=handle"));

	ck_assert_str_eq(job_output(box, bash_job(code, WORDS("env", "B=job", "env", "LANG=C"))),
			 "handle job C\n");
	ck_assert(sbx_result_truncated(run_job(box, bash_job(code, WORDS("output", "4")))));
	ck_assert_str_eq(output_of(box, code), "handle handle C.UTF-8\n");
	sbx_destroy(box);
}
END_TEST

/* The loader would print for every program that was started with LD_SHOW_AUXV. */
START_TEST(environment_reaches_only_the_program)
{
	sbx_t *box = box_with(WORDS("env", "PATH=/nowhere", "env", "LD_SHOW_AUXV=1"));
	const char *output = job_output(box, sbx_job_new_argv(WORDS("/bin/true")));
	const char *started = strstr(output, "AT_EXECFN:");

	ck_assert_ptr_nonnull(started);
	ck_assert_ptr_null(strstr(started + 1, "AT_EXECFN:"));
	expect_within(started, "/bin/true\n");
	sbx_destroy(box);
}
END_TEST

START_TEST(bad_option_is_named)
{
	sbx_job_t *job = bash_job("", NULL);

	expect_error(sbx_job_set(job, "colour", "red"), EINVAL, "'colour'");
	expect_error(sbx_job_set(job, "memory", "lots"), EINVAL, "'lots'");
	expect_error(sbx_job_set(job, "write", "/"), EPERM, "write: a job cannot set it");
	sbx_job_free(job);
}
END_TEST

START_TEST(job_cannot_exceed_the_handle)
{
	const char *key = limits[_i][0];
	sbx_t *box = box_with(WORDS(key, limits[_i][1]));
	sbx_job_t *job = bash_job("echo ran", WORDS(key, limits[_i][2]));

	expect_error(sbx_start(box, job), EPERM, key);
	expect_ok(sbx_job_set(job, key, limits[_i][1]));
	ck_assert_str_eq(job_output(box, job), "ran\n");
	sbx_destroy(box);
}
END_TEST

START_TEST(job_may_exceed_a_default)
{
	sbx_t *box = box_with(NULL);
	sbx_job_t *job = bash_job("yes | head -c 2M", WORDS("output", "2M", "memory", "1G"));

	ck_assert_uint_eq(strlen(job_output(box, job)), 2 * MIB);
	sbx_destroy(box);
}
END_TEST

START_TEST(files_arrive_with_their_folders_and_modes)
{
	static const char script[] = "#!/bin/sh\nfind . -type f -printf '%P %s %m\\n' | sort\n";
	char *large = filled(MIB + 1, 'x');
	sbx_job_t *job = sbx_job_new_argv(WORDS("./list"));
	sbx_t *box = box_with(NULL);

	expect_ok(sbx_job_add_executable(job, "list", script, strlen(script)));
	expect_ok(sbx_job_add_file(job, "a/b/large", large, MIB + 1));
	expect_ok(sbx_job_add_file(job, "a/b.c", "\0\1", 2));
	expect_ok(sbx_job_add_file(job, "a/..é ", NULL, 0));
	ck_assert_str_eq(job_output(box, job),
			 "a/..é  0 644\na/b.c 2 644\na/b/large 1048577 644\nlist 53 755\n");
	ck_assert_uint_eq(sbx_result_file_count(sbx_result(box)), 0);
	sbx_destroy(box);
	free(large);
}
END_TEST

START_TEST(bad_file_name_is_refused)
{
	sbx_job_t *job = bash_job("", NULL);

	expect_error(sbx_job_add_file(job, bad_names[_i], "", 0), EINVAL, "relative path");
	expect_error(sbx_job_add_executable(job, bad_names[_i], "", 0), EINVAL, bad_names[_i]);
	sbx_job_free(job);
}
END_TEST

START_TEST(long_file_name_is_refused)
{
	sbx_job_t *job = bash_job("", NULL);
	char *name = filled(2000, 'x');

	expect_ok(sbx_job_add_file(job, name + 2000 - 255, "", 0));
	expect_error(sbx_job_add_file(job, name + 2000 - 256, "", 0), EINVAL, "255 bytes");
	for (int i = 100; i < 2000; i += 100)
		name[i] = '/';
	expect_error(sbx_job_add_file(job, name, "", 0), EINVAL, "1024 bytes");
	sbx_job_free(job);
	free(name);
}
END_TEST

START_TEST(clashing_file_name_is_refused)
{
	sbx_job_t *job = bash_job("", NULL);

	for (const char *const *near = WORDS("a b", "a.b", "a0", "ab", "A"); *near; near++)
		expect_ok(sbx_job_add_file(job, *near, "", 0));
	expect_ok(sbx_job_add_file(job, clashes[_i][0], "", 0));
	expect_error(sbx_job_add_file(job, clashes[_i][1], "", 0), EEXIST, clashes[_i][0]);
	sbx_job_free(job);
}
END_TEST

START_TEST(files_arrive_up_to_their_limit)
{
	sbx_job_t *job = bash_job("ls | wc -l", NULL);
	sbx_t *box = box_with(NULL);
	char name[16];
	int status = 0;

	expect_error(sbx_job_add_file(job, "big", "", (size_t)SBX_INPUT_MAX_SIZE + 1), E2BIG,
		     "'big'");
	for (int i = 0; i < SBX_INPUT_MAX_FILES; i++) {
		snprintf(name, sizeof(name), "%d", i);
		status |= sbx_job_add_file(job, name, "", 0);
	}
	expect_ok(status);
	expect_error(sbx_job_add_file(job, "more", "", 0), E2BIG, "10000 files");
	ck_assert_str_eq(job_output(box, job), "10000\n");
	sbx_destroy(box);
}
END_TEST

START_TEST(file_that_does_not_fit_is_named)
{
	sbx_job_t *job = bash_job("", WORDS("disk", "1M"));
	char *large = filled(4 * MIB, 'x');
	sbx_t *box = box_with(NULL);

	expect_ok(sbx_job_add_file(job, "large.bin", large, 4 * MIB));
	expect_error(sbx_run_job(box, job), ENOSPC, "large.bin");
	expect_within(sbx_last_error(), "`disk`");
	expect_usable(box);
	sbx_job_free(job);
	sbx_destroy(box);
	free(large);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("job");
	TCase *tests = tcase_create("job");

	tcase_set_timeout(tests, slow(60));
	tcase_add_loop_test(tests, arguments_reach_code_as_they_are, 0, COUNT(echoes));
	tcase_add_test(tests, argv_is_found_on_the_path);
	tcase_add_test(tests, code_has_a_size_and_may_hold_nuls);
	tcase_add_test(tests, code_runs_up_to_its_limit);
	tcase_add_test(tests, bad_job_is_named);
	tcase_add_test(tests, null_is_refused);
	tcase_add_loop_test(tests, largest_arguments_and_environment_run, 0, 2);
	tcase_add_test(tests, job_runs_again_and_on_any_handle);
	tcase_add_test(tests, option_is_for_one_job_alone);
	tcase_add_test(tests, environment_reaches_only_the_program);
	tcase_add_test(tests, bad_option_is_named);
	tcase_add_loop_test(tests, job_cannot_exceed_the_handle, 0, COUNT(limits));
	tcase_add_test(tests, job_may_exceed_a_default);
	tcase_add_test(tests, files_arrive_with_their_folders_and_modes);
	tcase_add_loop_test(tests, bad_file_name_is_refused, 0, COUNT(bad_names));
	tcase_add_test(tests, long_file_name_is_refused);
	tcase_add_loop_test(tests, clashing_file_name_is_refused, 0, COUNT(clashes));
	tcase_add_test(tests, files_arrive_up_to_their_limit);
	tcase_add_test(tests, file_that_does_not_fit_is_named);
	suite_add_tcase(suite, tests);
	return suite;
}

/* What only the C API shows of the sanitizer: raw bytes, callbacks and a job's own options. */
#include <sandbox/sanitize.h>

#include "expect.h"

#define SECRET "correct-horse-battery"
#define INTEGER "{\"type\": \"integer\"}"

START_TEST(raw_bytes_stay_available)
{
	static const char raw[] = "\x1b[31mred\0\xff " SECRET;
	sbx_t *box = box_with(WORDS("secret", SECRET));
	const sbx_result_t *result = run_job(
		box, bash_job("printf '\\e[31mred\\0\\377 " SECRET "' | tee /dev/stderr", NULL));
	size_t size;

	ck_assert_str_eq(sbx_result_stdout(result, NULL), "red\uFFFD [REDACTED]");
	ck_assert_str_eq(sbx_result_stderr(result, NULL), "red\uFFFD [REDACTED]");
	ck_assert_mem_eq(sbx_result_raw_stdout(result, &size), raw, sizeof(raw));
	ck_assert_uint_eq(size, sizeof(raw) - 1);
	ck_assert_mem_eq(sbx_result_raw_stderr(result, &size), raw, sizeof(raw));
	ck_assert_uint_eq(size, sizeof(raw) - 1);
	ck_assert_uint_eq(sbx_result_removed(result, SBX_REMOVED_SEQUENCES), 2);
	ck_assert_uint_eq(sbx_result_removed(result, SBX_REMOVED_CONTROLS), 2);
	ck_assert_uint_eq(sbx_result_removed(result, SBX_REMOVED_INVALID), 2);
	ck_assert_uint_eq(sbx_result_removed(result, SBX_REMOVED_SECRETS), 2);
	ck_assert_uint_eq(sbx_result_removed(result, SBX_REMOVED_BIDI), 0);
	sbx_destroy(box);
}
END_TEST

START_TEST(callback_never_sees_part_of_a_secret_or_sequence)
{
	static struct transcript seen;
	sbx_t *box = box_with(WORDS("secret", SECRET));

	sbx_on_output(box, transcribe, &seen);
	output_of(box, "for piece in 'a correct-' 'horse\\e[' '1m-battery \\303' '\\251'; do "
		       "printf \"$piece\"; sleep 0.02; done");
	ck_assert_str_eq(seen.text[0], "a [REDACTED] é");
	sbx_destroy(box);
}
END_TEST

START_TEST(unfinished_sequence_does_not_reach_the_next_run)
{
	sbx_t *box = box_with(NULL);

	ck_assert_str_eq(output_of(box, "printf 'a\\e['"), "a");
	start_until_output(box, "printf 'b\\n\\e]0;'; sleep 40");
	sbx_cancel(box);
	expect_ok(sbx_wait(box, -1));
	ck_assert_str_eq(output_of(box, "printf 1m"), "1m");
	ck_assert_uint_eq(sbx_result_removed(sbx_result(box), SBX_REMOVED_SEQUENCES), 0);
	sbx_destroy(box);
}
END_TEST

START_TEST(job_turns_sanitizing_off_or_on_for_itself)
{
	const char *code = "printf '\\e[1mx " SECRET "'";
	const char *const texts[] = { "\x1b[1mx [REDACTED]", "x [REDACTED]" };
	sbx_t *box = box_with(WORDS("sanitize", _i ? "on" : "off", "secret", SECRET));

	ck_assert_str_eq(job_output(box, bash_job(code, WORDS("sanitize", _i ? "off" : "on"))),
			 texts[!_i]);
	ck_assert_str_eq(output_of(box, code), texts[_i]);
	sbx_destroy(box);
}
END_TEST

START_TEST(jobs_secrets_add_to_the_handles)
{
	const char *code = "echo " SECRET " staple-of-the-job";
	sbx_t *box = box_with(WORDS("secret", SECRET));

	ck_assert_str_eq(job_output(box, bash_job(code, WORDS("secret", "staple-of-the-job"))),
			 "[REDACTED] [REDACTED]\n");
	ck_assert_str_eq(output_of(box, code), "[REDACTED] staple-of-the-job\n");
	sbx_destroy(box);
}
END_TEST

static const char *error_of(sbx_t *box, const char *code, const char *const *options)
{
	return sbx_result_error(run_job(box, bash_job(code, options)));
}

START_TEST(jobs_schema_replaces_the_handles)
{
	const char *const *array = WORDS("schema-json", "{\"type\": \"array\"}");
	sbx_t *box = box_with(WORDS("schema-json", INTEGER));
	sbx_job_t *unusable = bash_job("", WORDS("schema-json", "{"));

	ck_assert_pstr_eq(error_of(box, "echo []", array), NULL);
	ck_assert_pstr_eq(error_of(box, "echo 1", array), "InvalidOutput");
	ck_assert_pstr_eq(error_of(box, "echo []", WORDS("secret", SECRET)), "InvalidOutput");
	expect_error(sbx_run_job(box, unusable), EINVAL, "schema");
	ck_assert_pstr_eq(error_of(box, "echo []", NULL), "InvalidOutput");
	ck_assert_pstr_eq(error_of(box, "echo 1", NULL), NULL);
	sbx_job_free(unusable);
	sbx_destroy(box);
}
END_TEST

START_TEST(file_keeps_its_raw_name_and_contents)
{
	sbx_t *box = box_with(WORDS("secret", SECRET));
	const sbx_result_t *result =
		run_job(box, bash_job("printf '\\e[1m" SECRET "' >$'a\\e[1m\\xff'", NULL));

	ck_assert_str_eq(sbx_result_file_name(result, 0), "a\uFFFD");
	ck_assert_str_eq(sbx_result_file_raw_name(result, 0), "a\x1b[1m\xff");
	ck_assert_str_eq(sbx_result_file_data(result, 0, NULL), "\x1b[1m" SECRET);
	sbx_destroy(box);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite = suite_create("sanitized");
	TCase *tests = tcase_create("sanitized");

	tcase_set_timeout(tests, slow(60));
	tcase_add_test(tests, raw_bytes_stay_available);
	tcase_add_test(tests, callback_never_sees_part_of_a_secret_or_sequence);
	tcase_add_test(tests, unfinished_sequence_does_not_reach_the_next_run);
	tcase_add_loop_test(tests, job_turns_sanitizing_off_or_on_for_itself, 0, 2);
	tcase_add_test(tests, jobs_secrets_add_to_the_handles);
	tcase_add_test(tests, jobs_schema_replaces_the_handles);
	tcase_add_test(tests, file_keeps_its_raw_name_and_contents);
	suite_add_tcase(suite, tests);
	return suite;
}

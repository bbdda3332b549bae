#include <pthread.h>
#include <string.h>

#include "streams.h"

#define SECRET "p@ss w0rd/\u00E9?~"
#define TEN "a1B2c3D4e5"
#define KEY_LINE TEN TEN TEN TEN TEN TEN "+/AA\n"
/* In pieces, so that scanners do not take this file for a leak. */
#define KEY_EDGE(word)                                                                             \
	"-----" word " RSA PRIVATE"                                                                \
	" KEY-----"

START_TEST(secrets_are_found_through_sequences_and_invisibles)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "hunter2", "secret", "other");

	expect_text(sanitizer, "a hunter2, other", "a [REDACTED], [REDACTED]");
	expect_text(sanitizer, "hun\033[1mte\u200Br\033]0;x\a2", "[REDACTED]");
	expect_text(sanitizer, "hunhunter2hunter2", "hun[REDACTED][REDACTED]");
	expect_text(sanitizer, "Hunter2 hunter3 hunter", "Hunter2 hunter3 hunter");
}

START_TEST(overlapping_secrets_leave_nothing)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "abcd", "secret", "cdef", "secret",
						   "0abcd1", "secret", "zz");

	expect_text(sanitizer, "<abcdef> <0abcd1> <0abcd2> <zzzzz>",
		    "<[REDACTED]> <[REDACTED]> <0[REDACTED]2> <[REDACTED]>");
}

START_TEST(encoded_secrets_are_found)
{
	static const char *const forms[] = {
		"p%40ss%20w0rd%2F%C3%A9%3F~",
		"p%40ss+w0rd/%c3%a9%3f%7E",
		"%70@ss w0rd/\u00E9?~",
		"7040737320773072642fc3a93f7e",
		"70:40:73:73:20:77:30:72:64:2F:C3:A9:3F:7E",
		"cEBzcyB3MHJkL8OpP34=",
		"cEBzcyB3MHJkL8OpP34%3D",
		"p@ss w0rd/\\u00e9?~",
	};
	auto_sanitizer *sanitizer = sanitizer_with("secret", SECRET);

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		expect_text(sanitizer, forms[i], "[REDACTED]");
	expect_text(sanitizer, TEN TEN TEN TEN TEN "cEBzcy\nB3MHJkL8OpP34=\n",
		    TEN TEN TEN TEN TEN "[REDACTED]\n");
	expect_text(sanitizer, "5% of %zz is 7%", "5% of %zz is 7%");
}

START_TEST(a_secret_may_come_from_a_windows_file)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "\uFEFFone\r\ntwo\r\n");

	expect_text(sanitizer, "<one\r\ntwo> <one\ntwo> <one\\r\\ntwo>",
		    "<[REDACTED]> <[REDACTED]> <[REDACTED]>");
}

START_TEST(the_limit_leaves_no_piece_of_a_secret)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "hunter2", "limit", "8");

	expect_text(sanitizer, "key hunter2", "key [RED");
}

START_TEST(only_a_possible_start_is_held_back)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "hunter2", "redact-tokens", "on");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	ck_assert_str_eq(feed_text(filter, "step 6\n", &out), "step 6\n");
	ck_assert_str_eq(feed_text(filter, "a hunt", &out), "step 6\na ");
	ck_assert_str_eq(feed_text(filter, "er2", &out), "step 6\na [REDACTED]");
}

START_TEST(tokens_are_redacted_on_request)
{
	static const char *const tokens[] = {
		"ghp_" TEN TEN TEN TEN,
		"github_pat_" TEN "_" TEN TEN,
		"glpat-" TEN TEN,
		"xoxb-1234-" TEN,
		"sk_live_" TEN TEN,
		"AIza" TEN TEN TEN "-_abc",
		"ya29." TEN TEN,
		"npm_" TEN TEN TEN TEN,
		"pypi-AgE" TEN TEN TEN TEN TEN,
		"AKIA"
		"0123456789ABCDEF",
		"hf_" TEN TEN TEN TEN,
		"sk-" TEN TEN TEN TEN,
		"sk-ant-api03-" TEN TEN TEN,
		"eyJ" TEN ".eyJ" TEN "." TEN,
		KEY_EDGE("BEGIN") "\n" KEY_LINE KEY_LINE "AA==\n" KEY_EDGE("END"),
		KEY_EDGE("BEGIN") "\\n" TEN "\\n" KEY_EDGE("END"),
		KEY_EDGE("BEGIN") "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n" KEY_LINE
			KEY_EDGE("END"),
		KEY_EDGE("BEGIN") "\n" KEY_LINE TEN TEN,
	};
	auto_sanitizer *sanitizer = sanitizer_with("redact-tokens", "on");

	for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
		auto_buffer struct buffer text = { 0 };

		buffer_printf(&text, "x=%s and\\n%s", tokens[i], tokens[i]);
		expect_text(sanitizer, text.data, "x=[REDACTED] and\\n[REDACTED]");
		expect_text(NULL, text.data, text.data);
	}
}

START_TEST(hashes_and_words_are_not_guessed_at)
{
	static const char text[] =
		"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 "
		"123e4567-e89b-12d3-a456-426614174000 task-" TEN TEN TEN TEN
		" ASIA hf_hub_download "
		"sk-learn-is-a-library-for-machine-learning-in-python npm_config_registry\n"
		"-----BEGIN PUBLIC KEY-----\n" KEY_LINE "-----END PUBLIC KEY-----\n";
	auto_sanitizer *sanitizer = sanitizer_with("redact-tokens", "on");

	expect_text(sanitizer, text, text);
}

START_TEST(a_secret_inside_a_token_hides_neither)
{
	auto_sanitizer *sanitizer =
		sanitizer_with("redact-tokens", "on", "secret", "c3D4", "secret", "me:ghp_");

	expect_text(sanitizer, "<me:ghp_" TEN TEN TEN TEN ">", "<[REDACTED]>");
}

START_TEST(a_filter_outlives_its_sanitizer_and_keeps_its_options)
{
	sbx_sanitizer_t *sanitizer = sanitizer_with("secret", "first");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "secret", "second"), 0);
	expect_text(sanitizer, "first second", "[REDACTED] [REDACTED]");
	sbx_sanitizer_free(sanitizer);
	ck_assert_str_eq(feed_text(filter, "first second\n", &out), "[REDACTED] second\n");
}

static void *redact_once(void *sanitizer)
{
	char *text = NULL;

	sbx_sanitize(sanitizer, "hunter2", 7, &text, NULL);
	return text;
}

START_TEST(threads_share_a_sanitizer)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "hunter2", "redact-tokens", "on");
	pthread_t threads[8];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, redact_once, sanitizer), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		auto_free void *text = NULL;

		pthread_join(threads[i], &text);
		ck_assert_pstr_eq(text, "[REDACTED]");
	}
}

Suite *test_suite(void)
{
	return suite_with(
		"redact", secrets_are_found_through_sequences_and_invisibles,
		overlapping_secrets_leave_nothing, encoded_secrets_are_found,
		a_secret_may_come_from_a_windows_file, the_limit_leaves_no_piece_of_a_secret,
		only_a_possible_start_is_held_back, tokens_are_redacted_on_request,
		hashes_and_words_are_not_guessed_at, a_secret_inside_a_token_hides_neither,
		a_filter_outlives_its_sanitizer_and_keeps_its_options, threads_share_a_sanitizer);
}

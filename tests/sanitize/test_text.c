#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "streams.h"

#define FLAG "\U0001F3F4"
#define SCOTLAND FLAG "\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F"

START_TEST(shared_cases_pass_at_every_split)
{
	const char *path = shared_path("cases/text.jsonl");
	int count = 0;

	if (!path)
		skip_test("the shared cases are not beside the checkout");

	FILE *file = fopen(path, "re");

	ck_assert_ptr_nonnull(file);
	for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
		auto_buffer struct buffer in = { 0 };

		for (const char *hex = json_string_value(json_object_get(line, "input_hex")); *hex;
		     hex += 2) {
			char byte = (char)strtol((char[]){ hex[0], hex[1], 0 }, NULL, 16);

			ck_assert_int_eq(buffer_append(&in, &byte, 1), 0);
		}
		expect_bytes(NULL, buffer_text(&in), in.size,
			     json_string_value(json_object_get(line, "text")));
		json_decref(line);
	}
	ck_assert(feof(file) && count > 0);
	fclose(file);
}

START_TEST(each_rule_applies)
{
	static const char *const cases[][2] = {
		{ "a\xFF\xE2\x82z\xF0\x9F", "a\uFFFD\uFFFDz\uFFFD" },
		{ "\033[1;31mred\033[0m \033(Bplain\033[3", "red plain" },
		{ "a\033]0;title\ab\033Pdata\a\033\\c\033_open\nd", "abc\nd" },
		{ "a\033[1\u00E9", "a\u00E9" },
		{ "a\b\x7F\xC2\x85\u200B\uFEFF\xE2\x80\xAEz", "az" },
		{ "a\U000E0068\U000E0069" SCOTLAND FLAG "\U000E0067z", "a" SCOTLAND FLAG "z" },
		{ "\uFE0F\u2764\uFE0F\uFE0E\n\U000E0100", "\u2764\uFE0F\n" },
		{ "a\r\nb\rc\u2028d\r\033[K\n", "a\nb\nc\nd\n" },
		{ "\u0645\u06CC\u200C\u062E \u200F\u05D0 e\u0301\u00AD",
		  "\u0645\u06CC\u200C\u062E \u200F\u05D0 e\u0301\u00AD" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_text(NULL, cases[i][0], cases[i][1]);
}

START_TEST(removals_are_counted_by_kind)
{
	auto_sanitizer *sanitizer =
		sanitizer_with("secret", "hunter2", "collapse-progress", "on", "limit", "20");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };
	auto_buffer struct buffer counts = { 0 };

	feed_text(filter,
		  "1%\r2%\r3%\n\uFE0F\xFF\033[m\033]0;"
		  "t\a\b\b\b\u200B\xE2\x80\xAE\xE2\x81\xA6hunter2" FLAG
		  "\U000E0067\U000E0062\U000E0078\U000E0079tail",
		  &out);
	ck_assert_str_eq(feed_end(filter, &out), "3%\n\uFFFD[REDACTED]" FLAG);
	for (int kind = 0; sbx_removed_name(kind); kind++)
		buffer_printf(&counts, "%s=%d ", sbx_removed_name(kind),
			      (int)sbx_filter_removed(filter, kind));
	ck_assert_str_eq(counts.data, "invalid=1 sequences=2 controls=3 invisible=1 bidi=2 tags=4 "
				      "selectors=1 redraws=2 secrets=1 truncated=4 ");
	sbx_filter_reset(filter);
	ck_assert_uint_eq(sbx_filter_removed(filter, SBX_REMOVED_TAGS), 0);
}

START_TEST(plain_text_is_not_held_back)
{
	auto_filter *filter = filter_from(NULL);
	auto_buffer struct buffer out = { 0 };

	ck_assert_str_eq(feed_text(filter, "Name? ", &out), "Name? ");
	ck_assert_str_eq(feed_text(filter, "5%\r", &out), "Name? 5%\n");
	ck_assert_str_eq(feed_text(filter, FLAG, &out), "Name? 5%\n" FLAG);
}

START_TEST(progress_collapses_to_its_last_state)
{
	auto_sanitizer *sanitizer = sanitizer_with("collapse-progress", "on");

	expect_text(sanitizer, "go\n\r 10%\r\033[K 60%\r100%\r\ndone", "go\n100%\ndone");
	expect_text(sanitizer, "a\r\n\r\nb\r\r\n", "a\n\nb\n");
	expect_text(sanitizer, "1%\r2%\r", "2%\n");
}

START_TEST(a_line_too_long_for_a_progress_bar_is_kept)
{
	auto_sanitizer *sanitizer = sanitizer_with("collapse-progress", "on");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	for (int i = 0; i < 10000; i++)
		feed_text(filter, "0123456789", &out);
	ck_assert_uint_eq(out.size, 100000);
	ck_assert_str_eq(feed_text(filter, "\r1%\r2%\n", &out) + 100000, "\n2%\n");
}

START_TEST(the_limit_cuts_between_characters)
{
	auto_sanitizer *sanitizer = sanitizer_with("limit", "8");

	expect_text(sanitizer, "\033[31m12345678\033[m", "12345678");
	expect_text(sanitizer, "\u65E5\u672C\u8A9Ex", "\u65E5\u672C");
	expect_text(sanitizer, SCOTLAND, FLAG);
	ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "for", "json"), 0);
	expect_text(sanitizer, "1234567\n9", "\"1234567\\n\"");
}

START_TEST(sanitize_off_skips_only_the_text_rules)
{
	auto_sanitizer *sanitizer = sanitizer_with("sanitize", "off");

	expect_text(sanitizer, "\033[31m\xFF\r\nkey1", "\033[31m\xFF\r\nkey1");
	ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "secret", "key1"), 0);
	expect_text(sanitizer, "\033[31m\xFF\r\nkey1", "\033[31m\xFF\r\n[REDACTED]");
	ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "for", "LOG"), 0);
	expect_text(sanitizer, "\033[31m\xFF\r\n", "\uFFFD\\n");
}

START_TEST(bad_options_name_the_cause)
{
	static const char *const cases[][3] = {
		{ "colour", "on", "unknown option \"colour\"" },
		{ "for", "yaml", "for: unknown format" },
		{ "redact-tokens", "maybe", "redact-tokens: " },
		{ "limit", "-1", "limit: not a whole number" },
		{ "limit", "99999999999999999999", "limit: not a whole number" },
		{ "secret", " \r\n", "secret: the value is empty" },
		{ "secret", "\xFFkey", "secret: the value is not UTF-8" },
		{ "secret", NULL, "NULL" },
	};
	auto_sanitizer *sanitizer = sbx_sanitizer_new();
	static char huge[200000];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_int_eq(sbx_sanitizer_set(sanitizer, cases[i][0], cases[i][1]), -EINVAL);
		ck_assert_msg(strstr(sbx_last_error(), cases[i][2]), "%s", sbx_last_error());
	}
	memset(huge, 'x', sizeof(huge) - 1);
	ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "secret", huge), -E2BIG);
	expect_text(sanitizer, "unchanged", "unchanged");
}

START_TEST(a_finished_filter_refuses_text_until_reset)
{
	auto_filter *filter = filter_from(NULL);
	auto_buffer struct buffer out = { 0 };
	const char *text;

	feed_text(filter, "\033]open", &out);
	feed_end(filter, &out);
	ck_assert_int_eq(sbx_filter_write(filter, "a", 1, &text, NULL), -EINVAL);
	sbx_filter_reset(filter);
	ck_assert_str_eq(feed_text(filter, "a", &out), "a");
}

Suite *test_suite(void)
{
	return suite_with("text", shared_cases_pass_at_every_split, each_rule_applies,
			  removals_are_counted_by_kind, plain_text_is_not_held_back,
			  progress_collapses_to_its_last_state,
			  a_line_too_long_for_a_progress_bar_is_kept,
			  the_limit_cuts_between_characters, sanitize_off_skips_only_the_text_rules,
			  bad_options_name_the_cause, a_finished_filter_refuses_text_until_reset);
}

#include <string.h>

#include "streams.h"

#define TEN "a1B2c3D4e5"
#define KEY_LINE TEN TEN TEN TEN TEN TEN "+/AA\n"
#define KEY_EDGE(word)                                                                             \
	"-----" word " EC PRIVATE"                                                                 \
	" KEY-----"

static void expect_gap(const sbx_sanitizer_t *sanitizer, const char *head, const char *tail,
		       const char *expected)
{
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	feed_text(filter, head, &out);
	feed_gap(filter, "|", &out);
	feed_text(filter, tail, &out);
	ck_assert_str_eq(feed_end(filter, &out), expected);
}

/* Loses each possible stretch of `middle`, and expects nothing of it but perhaps a marker. */
static void expect_no_piece(const sbx_sanitizer_t *sanitizer, const char *middle)
{
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	for (size_t lost = 1; lost < strlen(middle); lost++) {
		for (size_t resumed = lost; resumed < strlen(middle); resumed++) {
			sbx_filter_reset(filter);
			out.size = 0;
			feed_text(filter, "head, ", &out);
			feed(filter, middle, lost, &out);
			feed_gap(filter, "|", &out);
			feed_text(filter, middle + resumed, &out);
			feed_text(filter, ", tail", &out);
			if (strcmp(feed_end(filter, &out), "head, |, tail") != 0)
				ck_abort_msg("%s without %zu to %zu: %s", middle, lost, resumed,
					     out.data);
		}
	}
}

START_TEST(plain_text_loses_nothing_more)
{
	expect_gap(NULL, "one two", "more text\nend", "one two|more text\nend");
	expect_gap(NULL, "", "[1, 2] 3\n", "|[1, 2] 3\n");
	expect_gap(NULL, "a", "", "a|");
}

START_TEST(no_half_character_or_sequence_is_left)
{
	expect_no_piece(NULL, "\U0001F600");
	expect_no_piece(NULL, "\033[38;5;196m");
	expect_no_piece(NULL, "\033]8;;file:///a\033\\");
	expect_no_piece(NULL, "\033]0;title\a");
	expect_gap(NULL, "plain", "1;31mred", "plain|red");
	expect_gap(NULL, "plain", "mred\033[m", "plain|red");
}

START_TEST(an_open_control_string_does_not_swallow_the_tail)
{
	expect_gap(NULL, "a\033Pnever ends", " tail", "a| tail");
}

START_TEST(no_piece_of_a_secret_is_left)
{
	auto_sanitizer *sanitizer =
		sanitizer_with("secret", "p@ss w0rd/\u00E9?~", "secret", "two\nlines");

	expect_no_piece(sanitizer, "p@ss w0rd/\u00E9?~");
	expect_no_piece(sanitizer, "two\nlines");
	expect_no_piece(sanitizer, "p@ss \033[1mw0rd/\u00E9?~");
	expect_no_piece(sanitizer, "p%40ss%20w0rd%2F%C3%A9%3F~");
	expect_no_piece(sanitizer, "7040737320773072642fc3a93f7e");
	expect_no_piece(sanitizer, "cEBzcyB3MHJkL8OpP34=");
	expect_gap(sanitizer, "head, ", "1mw0rd/\u00E9?~, tail", "head, |, tail");
	expect_gap(sanitizer, "head, ", "cyB3\nMHJkL8OpP34=, tail", "head, |, tail");
	expect_gap(sanitizer, "two\nlines", ", two\nlines", "[REDACTED]|, [REDACTED]");
}

START_TEST(the_middle_of_a_secret_between_two_gaps_is_dropped)
{
	auto_sanitizer *sanitizer = sanitizer_with("secret", "correct horse battery");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	feed_gap(filter, "<", &out);
	feed_text(filter, "ect horse bat", &out);
	ck_assert_str_eq(feed_gap(filter, ">", &out), "<>");
}

START_TEST(no_piece_of_a_token_is_left)
{
	auto_sanitizer *sanitizer = sanitizer_with("redact-tokens", "on");

	expect_no_piece(sanitizer, "ghp_" TEN TEN TEN TEN);
	expect_no_piece(sanitizer, "eyJ" TEN ".eyJ" TEN "." TEN);
	expect_gap(sanitizer, "a " KEY_EDGE("BEGIN") "\n" KEY_LINE "a1",
		   "e5\n" KEY_LINE "AA==\n" KEY_EDGE("END") " z", "a | z");
	expect_gap(sanitizer, "", ", " KEY_EDGE("BEGIN") "\n" KEY_LINE KEY_EDGE("END"),
		   "|, [REDACTED]");
}

START_TEST(the_marker_is_encoded_with_the_text)
{
	auto_sanitizer *sanitizer = sanitizer_with("for", "json");
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };

	feed_text(filter, "a", &out);
	feed_gap(filter, "\r\n<cut>\n", &out);
	feed_gap(filter, NULL, &out);
	feed_text(filter, "b", &out);
	ck_assert_str_eq(feed_end(filter, &out), "\"a\\n\\u003ccut\\u003e\\nb\"");
}

Suite *test_suite(void)
{
	return suite_with(
		"gap", plain_text_loses_nothing_more, no_half_character_or_sequence_is_left,
		an_open_control_string_does_not_swallow_the_tail, no_piece_of_a_secret_is_left,
		the_middle_of_a_secret_between_two_gaps_is_dropped, no_piece_of_a_token_is_left,
		the_marker_is_encoded_with_the_text);
}

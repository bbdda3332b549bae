/* Patterns mean what they do in ECMA-262, above all where PCRE2 would read them otherwise. */
#include <jansson.h>

#include "expect.h"

/* clang-format off */
static const struct {
	const char *pattern, *matching, *other;
} meanings[] = {
	{ "b", "abc", "ac" },
	{ "^a$", "a", "a\n" },
	{ "^b", "b", "a\nb" },
	{ "^.$", "\U0001f600", "\r" },
	{ "^.$", "\v", "\u2028" },
	{ ".*?b", "\nb", "a" },
	{ "^\\d$", "7", "\u0667" },
	{ "^\\w$", "_", "\u00e9" },
	{ "a\\b", "a\u00e9", "ab" },
	{ "^\\s+$", "\v\u00a0\ufeff\u2003", "\xc2\x85" },
	{ "^[\\S]$", "\u200b", "\u3000" },
	{ "^[^\\W\\p{Lu}]$", "a", "\u4e2d" },
	{ "^\\v$", "\v", "\n" },
	{ "^\\cj\\x41\\u00e9\\u{1F600}[\\b]$", "\nA\u00e9\U0001f600\b", "" },
	{ "^[\\ud83d\\ude00-\\ud83d\\ude4f]$", "\U0001f610", "\U0001f650" },
	{ "^[^\\ud800-\\udfff]+$", "a", "" },
	{ "^[\u00e0-\u00ff]+$", "\u00e9", "e" },
	{ "^\\p{Letter}\\P{gc=Decimal_Number}$", "\u00e9-", "a1" },
	{ "^\\p{Script=Greek}$", "\u03c0", "p" },
	{ "^[^]$", "\n", "" },
	{ "^[]*a", "a", "]a" },
	{ "^[[a]$", "[", "b" },
	{ "^[\\w-.]+$", "a-b.", "," },
	{ "^[a-c-e]$", "-", "d" },
	{ "^a\\-b\\ c\\/#$", "a-b c/#", "a-bc/" },
	{ "^{a}x{2}$", "{a}xx", "{a}x" },
	{ "^(?:(a)|b)\\1$", "b", "a" },
	{ "^(?<x>.)\\k<x>$", "aa", "ab" },
	{ "(?<!a)b(?=c)", "bc", "abc" },
	{ "\\A(?P<x>a)\\Z", "a", "a\n" },
};

static const struct {
	const char *pattern, *message;
} refused[] = {
	{ "(", "missing closing parenthesis" },
	{ "[a", "not closed" },
	{ "[a-", "not closed" },
	{ "[b-a]", "out of order" },
	{ "a\\", "ends in a backslash" },
	{ "\\u12", "malformed" },
	{ "\\p{Nothing}", "unknown property" },
	{ "\\2(a)", "non-existent" },
	{ "a++", "nothing to repeat" },
	{ "a{,3}", "write {0,n}" },
	{ "(*LIMIT_MATCH=1)a", "nothing to repeat" },
	{ "(?i)a", "inline flags" },
	{ "(?R)", "not supported" },
	{ "\\C", "not an escape" },
	{ "[[:alpha:]]", "POSIX" },
	{ "((a{999}){999}){999}", "too large" },
};
/* clang-format on */

static void expect_search(const char *pattern, const char *subject, enum verdict verdict,
			  const char *message)
{
	json_auto_t *schema = json_pack("{ss}", "pattern", pattern);
	json_auto_t *string = json_string(subject);
	auto_free char *schema_text = json_dumps(schema, 0);
	auto_free char *text = json_dumps(string, JSON_ENCODE_ANY);

	expect(schema_text, text, verdict, message);
}

START_TEST(pattern_has_its_ecma_meaning)
{
	expect_search(meanings[_i].pattern, meanings[_i].matching, VALID, NULL);
	expect_search(meanings[_i].pattern, meanings[_i].other, INVALID, "pattern: must match");
}
END_TEST

START_TEST(foreign_or_malformed_pattern_is_refused)
{
	expect_search(refused[_i].pattern, "a", UNUSABLE, refused[_i].message);
}
END_TEST

START_TEST(nul_ends_neither_pattern_nor_subject)
{
	expect("{\"pattern\": \"^a\\u0000b$\"}", "\"a\\u0000b\"", VALID, NULL);
	expect("{\"pattern\": \"^a\\u0000b$\"}", "\"a\\u0000c\"", INVALID, NULL);
	expect("{\"pattern\": \"^a$\"}", "\"a\\u0000\"", INVALID, NULL);
}
END_TEST

/* After the first, these do work that PCRE2's own match limit does not count. */
static const char *const explosive[] = {
	"^(a+)+$", "a*b", "(?=a*b)", "a{60000}b", "(?<=b.{60000})a", "^(a*)\\1*b",
};

START_TEST(explosion_is_cut_short)
{
	auto_free char *subject = repeated("", "aaaaaaaaaa", 50000, "!");

	expect_search(explosive[_i], subject, UNUSABLE, "at \"/pattern\": the pattern explodes");
}
END_TEST

START_TEST(long_honest_strings_get_a_verdict)
{
	auto_free char *base64 = repeated("", "QUJD", 250000, "QQ==");

	expect_search("^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$", base64, VALID, NULL);
	expect_search("^[A-Za-z0-9]*$", base64, INVALID, NULL);
	expect_search(".*missing.*", base64, INVALID, NULL);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite;
	TCase *tcase = new_case(&suite, "patterns");

	tcase_add_loop_test(tcase, pattern_has_its_ecma_meaning, 0, ARRAY_SIZE(meanings));
	tcase_add_loop_test(tcase, foreign_or_malformed_pattern_is_refused, 0, ARRAY_SIZE(refused));
	tcase_add_test(tcase, nul_ends_neither_pattern_nor_subject);
	tcase_add_loop_test(tcase, explosion_is_cut_short, 0, ARRAY_SIZE(explosive));
	tcase_add_test(tcase, long_honest_strings_get_a_verdict);
	return suite;
}

/* What is asked of every text, with a schema or without. */
#include <string.h>
#include <sys/mman.h>

#include "expect.h"

/* clang-format off */
static const char *const sound[] = {
	"0", "null", "\"\"", " [1, {\"a\": -1.5e3}]\n", "\xef\xbb\xbf{\r\n\"a\": 1\r\n}\r\n\r\n",
	J("a\u0000b"), J([{"a": 1}, {"a": 1}]), J("[[[\"{{{"), "123456789012345678901234567890",
	J({"n": [-9223372036854775809, 0.12345678901234567890123, 1e-0000000000000000000001]}),
};

static const struct {
	const char *text, *message;
} faulty[] = {
	{ "", "at \"\": not JSON: the text is empty" },
	{ " \n", "not JSON" },
	{ "{} {}", "not one JSON value" },
	{ "{}\nDone.", "not one JSON value: more text follows it (line 2" },
	{ "{'a': 1}", "not JSON: strings need double quotes" },
	{ J({"a": [1, NaN]}), "at \"/a/1\": not JSON: NaN is not a number" },
	{ "-Infinity", "not JSON: -Infinity is not a number" },
	{ "[-", "not JSON: invalid token" },
	{ "```json\n{}\n```", "not JSON: a Markdown fence" },
	{ "{ // note\n}", "not JSON: comments are not allowed" },
	{ J({"a": [1,), "at \"/a/1\": not JSON" },
	{ "]]}", "not JSON" },
	{ "\"abc\\", "not JSON" },
	{ "[\"\xff\"]", "at \"/0\": not JSON: invalid UTF-8" },
	{ "[\"\x1b[2J\"]", "not JSON: control character" },
	{ "\"\\ud800\"", "not JSON" },
	{ "00000000000000000000001", "not JSON" },
	{ "[10000000000000000000000 1]", "not JSON" },
	{ "{10000000000000000000000: 1}", "not JSON" },
	{ "[1e999]", "at \"/0\": unsupported JSON: a number is too large" },
	{ J({"a\u0000b": 1}), "unsupported JSON: a key contains \\u0000" },
	{ J({"a": 1, "a": 1}), "at \"/a\": duplicate key" },
	{ "{\"a\": 1, \"\\u0061\": 1}", "at \"/a\": duplicate key" },
	{ J({"x": [0, {"a/~": {}, "b": "c", "a/~": 2}]}), "at \"/x/1/a~1~0\": duplicate key" },
	{ J({"\u001b\n\u202e": 1, "\u001b\n\u202e": 1}), "\"/\\u001B\\n\\u202E\": duplicate" },
	{ "{\"\x7f\": 1, \"\x7f\": 1}", "duplicate key" },
};
/* clang-format on */

START_TEST(one_value_is_accepted)
{
	expect(NULL, sound[_i], VALID, NULL);
}
END_TEST

START_TEST(fault_is_named_and_located)
{
	expect(NULL, faulty[_i].text, INVALID, faulty[_i].message);
	expect("true", faulty[_i].text, INVALID, faulty[_i].message);
	expect(faulty[_i].text, "0", UNUSABLE, faulty[_i].message);
}
END_TEST

START_TEST(size_is_honoured_and_nul_is_refused)
{
	ck_assert_int_eq(sbx_schema_check(NULL, "12x", 2), VALID);
	ck_assert_int_eq(sbx_schema_check(NULL, "12", 3), INVALID);
	ck_assert_int_eq(sbx_schema_check(NULL, NULL, 0), INVALID);
	ck_assert_int_eq(sbx_schema_check(NULL, "\xff\xfe{\0}\0", 6), INVALID);
	ck_assert_ptr_nonnull(strstr(sbx_last_error(), "UTF-16"));
}
END_TEST

START_TEST(schema_saved_on_windows_is_enforced)
{
	const char *schema = "\xef\xbb\xbf{\r\n  \"type\": \"string\"\r\n}\r\n";

	expect(schema, "\"a\"\r\n", VALID, NULL);
	expect(schema, "1\r\n", INVALID, "type");
}
END_TEST

START_TEST(depth_is_limited)
{
	auto_free char *closing = repeated("", "]", 256, "");
	auto_free char *deepest = repeated("", "[", 256, closing);
	auto_free char *deeper = repeated("[", deepest, 1, "]");
	auto_free char *endless = repeated("", "{\"a\":", 1000000, "");

	expect(NULL, deepest, VALID, NULL);
	expect(NULL, deeper, INVALID, "depth: nested more than 256 deep");
	expect(NULL, endless, INVALID, "/a/a\": depth");
}
END_TEST

START_TEST(size_is_limited_before_any_byte_is_read)
{
	char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sbx_schema_t *schema = NULL;

	ck_assert_int_eq(sbx_schema_check(NULL, unreadable, SBX_JSON_MAX_SIZE + 1), INVALID);
	ck_assert_ptr_nonnull(strstr(sbx_last_error(), "size: larger than 128 MiB"));
	ck_assert_int_eq(sbx_schema_new(unreadable, SBX_SCHEMA_MAX_SIZE + 1, &schema), UNUSABLE);
	ck_assert_ptr_null(schema);
}
END_TEST

START_TEST(number_of_values_is_limited)
{
	auto_free char *objects = repeated("[", "{},{},{},{},", 500000, "{}]");
	auto_free char *numbers = repeated("[", "0,0,0,0,0,0,0,0,", 1000000, "0]");

	expect(NULL, objects, INVALID, "size: more than 2000000 arrays and objects");
	expect(NULL, numbers, INVALID, "size: more than 8000000 values");
}
END_TEST

START_TEST(long_keys_leave_room_for_the_rule)
{
	auto_free char *opening = repeated("{\"", "\u00e9\\u0007", 5000, "\":");
	auto_free char *text = repeated("", opening, 8, "1}}}}}}}}");

	expect(J({ "type" : "object", "additionalProperties" : { "$ref" : "#" } }), text, INVALID,
	       "...\": type: must be \"object\", not \"number\" (schema \"/type\")");
}
END_TEST

START_TEST(messages_do_not_quote_values)
{
	expect(NULL, "[hunter2]", INVALID, NULL);
	ck_assert_ptr_null(strstr(sbx_last_error(), "hunter"));
	expect("{\"enum\": [\"a\"]}", "\"hunter2\"", INVALID, NULL);
	ck_assert_ptr_null(strstr(sbx_last_error(), "hunter"));
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite;
	TCase *tcase = new_case(&suite, "documents");

	tcase_add_loop_test(tcase, one_value_is_accepted, 0, ARRAY_SIZE(sound));
	tcase_add_loop_test(tcase, fault_is_named_and_located, 0, ARRAY_SIZE(faulty));
	tcase_add_test(tcase, size_is_honoured_and_nul_is_refused);
	tcase_add_test(tcase, schema_saved_on_windows_is_enforced);
	tcase_add_test(tcase, depth_is_limited);
	tcase_add_test(tcase, size_is_limited_before_any_byte_is_read);
	tcase_add_test(tcase, number_of_values_is_limited);
	tcase_add_test(tcase, long_keys_leave_room_for_the_rule);
	tcase_add_test(tcase, messages_do_not_quote_values);
	return suite;
}

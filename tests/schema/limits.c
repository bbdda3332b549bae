/* Work, stack and sharing. Without the bounds, these cases would outlast their time-out or crash.
 */
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "expect.h"

/* Sanitizers pad every frame. */
#if defined(__SANITIZE_ADDRESS__)
#define PADDED_FRAMES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PADDED_FRAMES
#endif
#endif

#ifdef PADDED_FRAMES
#define SMALL_STACK (512 * 1024L)
#else
#define SMALL_STACK (64 * 1024L)
#endif

/* clang-format off */
#define EXPLODING_TEXT J("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!")

/* Each would accept anything if the trouble were taken for a failure to match. */
static const char *const disguises[] = {
	J({"not": %s}), J({"if": %s, "then": false}), J({"anyOf": [%s, true]}),
	J({"oneOf": [true, %s]}),
};

static const char *const fan_outs[] = {
	J("%1$d": {"allOf": [{"$ref": "#/$defs/%2$d"}, {"$ref": "#/$defs/%2$d"}]},),
	J("%1$d": {"anyOf": [{"$ref": "#/$defs/%2$d"}, {"$ref": "#/$defs/%2$d"}]},),
};

START_TEST(trouble_in_a_branch_is_never_a_verdict)
{
	auto_buffer struct buffer exploding = { 0 }, cyclic = { 0 };

	buffer_printf(&exploding, disguises[_i], J({"pattern": "^(a+)+$"}));
	expect(exploding.data, EXPLODING_TEXT, UNUSABLE, "the pattern explodes");
	buffer_printf(&cyclic, disguises[_i], J({"$dynamicAnchor": "a", "$dynamicRef": "#a"}));
	expect(cyclic.data, "1", UNUSABLE, "cyclic reference");
}
END_TEST

START_TEST(patterns_share_one_allowance)
{
	const char *schema = J({"items": {"not": {"pattern": "^(a+)+$"}}});
	auto_free char *many = repeated("[", J("aaaaaaaaaaaaaaaa!",), 5000, "0]");

	expect(schema, J(["aaaaaaaaaaaaaaaa!"]), VALID, NULL);
	expect(schema, many, UNUSABLE, "too much work");
}
END_TEST

START_TEST(repeated_references_are_applied_once)
{
	auto_free char *schema = repeated(J({"$ref": "#/$defs/0", "$defs": {), fan_outs[_i], 100,
					  J("100": {"type": "string"}}}));

	expect(schema, J("a"), VALID, NULL);
	expect(schema, "1", INVALID, NULL);
}
END_TEST

/* A dynamic reference anywhere makes a verdict depend on the way to it, so none can be reused. */
START_TEST(fan_out_runs_out_of_work)
{
	auto_free char *schema = repeated(J({"not": {"$dynamicRef": "#a"}, "$defs": {
		"start": {"$dynamicAnchor": "a", "$ref": "#/$defs/0"},), fan_outs[_i], 100,
		J("100": {"type": "string"}}}));

	expect(schema, _i ? "1" : J("a"), UNUSABLE, "too much work");
}
END_TEST

START_TEST(recursive_union_with_late_discriminator_is_honest)
{
	const char *schema = J({"oneOf": [{"type": "number"},
		{"type": "object", "properties": {"of": {"$ref": "#"}, "op": {"const": "abs"}}},
		{"type": "object", "properties": {"of": {"$ref": "#"}, "op": {"const": "neg"}}}]});
	auto_free char *closing = repeated("1", J(, "op": "neg"}), 200, "");
	auto_free char *text = repeated("", J({"of":), 200, closing);

	expect(schema, text, VALID, NULL);
	*strchr(strstr(text, "op"), 'n') = 'l';
	expect(schema, text, INVALID, "oneOf");
}
END_TEST

START_TEST(reused_verdict_keeps_what_it_evaluated)
{
	auto_free char *text = repeated("[", "0,", 2000, "0]");

	expect(J({"$defs": {"all": {"items": {"type": "number"}}},
		  "allOf": [{"$ref": "#/$defs/all"}, {"$ref": "#/$defs/all", "unevaluatedItems": false}]}),
	       text, VALID, NULL);
}
END_TEST

START_TEST(large_sets_take_linear_time)
{
	auto_free char *schema = repeated(J({"uniqueItems": true, "items": {"enum": [),
					  J({"id": %1$d},), 100000, "0]}}");
	auto_free char *text = repeated("[", J({"id": %1$d},), 100000, "0]");
	auto_free char *alike = repeated("[", "1000000000000000000000000%1$06d,", 100000, "1e30]");

	expect(schema, text, VALID, NULL);
	expect(J({"uniqueItems": true}), alike, INVALID, "items 0 and 100000 are equal");
}
END_TEST

START_TEST(large_honest_document_gets_its_verdict)
{
	const char *schema = J({"items": {"$ref": "#/$defs/row"}, "uniqueItems": true, "$defs": {"row": {
		"type": "object", "required": ["id", "mail"], "unevaluatedProperties": false,
		"properties": {"id": {"type": "integer"}, "price": {"multipleOf": 0.01},
			"mail": {"anyOf": [{"type": "null"}, {"pattern": "^[^@]+@(\\w+\\.)+\\w+$"}]}}}}});
	auto_free char *text = repeated("[",
		J({"id": %1$d, "price": %2$d.25, "mail": "user%1$d@mail.example.test"},), 300000,
		J({"id": 0}]));

	expect(schema, text, INVALID, "at \"/300000\": required: property \"mail\" is missing");
}
END_TEST

START_TEST(size_of_a_compiled_schema_is_limited)
{
	auto_free char *patterns = repeated(J({"allOf": [), J({"pattern": "(?:ab){1500}"},), 2000, "true]}");
	auto_free char *nodes = repeated(J({"allOf": [), "{},", 200000, "true]}");
	auto_free char *ids = repeated(J({"allOf": [), J({"$id": "%1$d"},), 10000, "true]}");

	expect(patterns, "1", UNUSABLE, "the patterns compile to more than 16 MiB");
	expect(nodes, "1", UNUSABLE, "more than 200000 subschemas");
	expect(ids, "1", UNUSABLE, "more than 10000");
}
END_TEST

static char *nested(const char *opening, const char *middle, const char *closing, int depth)
{
	auto_free char *end = repeated(middle, closing, depth, "");

	return repeated("", opening, depth, end);
}

static void *check_deep_things(void *unused)
{
	auto_free char *objects = nested(J({"a":), "1e300", "}", 254);
	auto_free char *twins = repeated("[", objects, 1, ",");
	auto_free char *pair = repeated(twins, objects, 1, "]");
	auto_free char *long_integer = nested("[", "100000000000000000000", "]", 256);
	auto_free char *negations = nested(J({"not":), J({"type": 1}), "}", 255);
	auto_free char *groups = nested("(", "a", ")*", 32);
	auto_free char *pattern = repeated("{\"pattern\": \"", groups, 1, "\"}");
	auto_free char *chain = repeated(J({"$ref": "#/$defs/0", "$defs": {),
		J("%1$d": {"$ref": "#/$defs/%2$d"},), 1000,
		J("1000": {"type": "array", "items": {"$ref": "#"}}}}));

	expect(J({"uniqueItems": true}), pair, INVALID, "items 0 and 1 are equal");
	expect(chain, long_integer, INVALID, "/0/0\": type");
	expect(negations, "1", UNUSABLE, "/not/not/type\"");
	expect(pattern, J("aaaa"), VALID, NULL);
	return unused;
}

START_TEST(small_stack_is_enough)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	ck_assert_int_eq(pthread_attr_setstacksize(&attributes, MAX(SMALL_STACK, PTHREAD_STACK_MIN)), 0);
	ck_assert_int_eq(pthread_create(&thread, &attributes, check_deep_things, NULL), 0);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
}
END_TEST

static void *check_and_release(void *schema)
{
	const char *good = J({"ab": 1}), *bad = J({"ab": 3});
	uintptr_t wrong = 0;

	for (int i = 0; i < 2000; i++) {
		wrong += sbx_schema_check(schema, good, strlen(good)) != VALID;
		wrong += sbx_schema_check(schema, bad, strlen(bad)) != INVALID;
		sbx_schema_free(sbx_schema_ref(schema));
	}
	sbx_schema_free(schema);
	return (void *)wrong;
}

START_TEST(threads_share_a_schema_and_the_last_frees_it)
{
	const char *text = J({"propertyNames": {"pattern": "^a"}, "additionalProperties": {"enum": [1, 2]}});
	sbx_schema_t *schema;
	pthread_t threads[4];
	void *wrong;

	ck_assert_int_eq(sbx_schema_new(text, strlen(text), &schema), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, check_and_release, sbx_schema_ref(schema)), 0);
	sbx_schema_free(schema);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ck_assert_int_eq(pthread_join(threads[i], &wrong), 0);
		ck_assert_ptr_null(wrong);
	}
	ck_assert_ptr_null(sbx_schema_ref(NULL));
}
END_TEST
/* clang-format on */

Suite *test_suite(void)
{
								Suite *suite;
								TCase *tcase =
									new_case(&suite, "limits");

								tcase_add_loop_test(
									tcase,
									trouble_in_a_branch_is_never_a_verdict,
									0, ARRAY_SIZE(disguises));
								tcase_add_test(
									tcase,
									patterns_share_one_allowance);
								tcase_add_loop_test(
									tcase,
									repeated_references_are_applied_once,
									0, ARRAY_SIZE(fan_outs));
								tcase_add_loop_test(
									tcase,
									fan_out_runs_out_of_work, 0,
									ARRAY_SIZE(fan_outs));
								tcase_add_test(
									tcase,
									recursive_union_with_late_discriminator_is_honest);
								tcase_add_test(
									tcase,
									reused_verdict_keeps_what_it_evaluated);
								tcase_add_test(
									tcase,
									large_sets_take_linear_time);
								tcase_add_test(
									tcase,
									large_honest_document_gets_its_verdict);
								tcase_add_test(
									tcase,
									size_of_a_compiled_schema_is_limited);
								tcase_add_test(
									tcase,
									small_stack_is_enough);
								tcase_add_test(
									tcase,
									threads_share_a_schema_and_the_last_frees_it);
								return suite;
}

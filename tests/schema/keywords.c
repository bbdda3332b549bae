/* Each keyword's verdicts and messages, and the schemas that are refused. */
#include "expect.h"

/* clang-format off */
#define DRAFT_7 "{\"$schema\": \"http://json-schema.org/draft-07/schema#\", "

#define PETS J({"$defs": { \
	"Cat": {"properties": {"kind": {"const": "cat"}, "lives": {"maximum": 9}}, \
		"required": ["kind", "lives"], "title": "Cat", "type": "object"}, \
	"Dog": {"properties": {"kind": {"const": "dog"}}, "required": ["kind", "tricks"]}}, \
	"anyOf": [{"discriminator": {"propertyName": "kind"}, \
		   "oneOf": [{"$ref": "#/$defs/Dog"}, {"$ref": "#/$defs/Cat"}]}, {"type": "null"}]})

static const struct {
	const char *schema, *valid, *invalid, *message;
} rules[] = {
	{ J({"type": "integer"}), "2.0", "2.5", "at \"\": type: must be \"integer\", not \"number\"" },
	{ J({"type": ["string", "null"]}), "null", "100000000000000000000", "one of [\"string\", \"null\"]" },
	{ J({"const": {"a": [1], "b": 0}}), J({"b": -0.0, "a": [1.0]}), J({"a": [true], "b": 0}), "const" },
	{ J({"const": "a\u0000b"}), J("a\u0000b"), J("a\u0000c"), "const" },
	{ J({"enum": [0, "x", [{"a": 1, "b": 2}]]}), J([{"b": 2, "a": 1.0}]), "false", "enum: must be one of [0, \"x\", [...]]" },
	{ J({"minimum": 1.5}), "1.5", "1", "minimum: must be at least 1.5" },
	{ J({"exclusiveMinimum": 0}), "1e-300", "-0.0", "must be more than 0" },
	{ J({"exclusiveMaximum": 3}), "2.99", "3.0", "must be less than 3" },
	{ J({"maximum": 9007199254740992.0}), "9007199254740992", "9007199254740993", "maximum" },
	{ J({"maximum": 18446744073709551615}), "18446744073709551615", "18446744073709551616", "at most 18446744073709551615" },
	{ J({"minimum": -9223372036854775808}), "-9223372036854775808", "-9223372036854775809", "minimum" },
	{ J({"minimum": 0, "type": "integer"}), "100000000000000000000", "-100000000000000000000", "minimum" },
	{ J({"enum": [1e30]}), "1000000000000000000000000000000", "1000000000000000000000000000001", "enum" },
	{ J({"uniqueItems": true}), "[18446744073709551614, 18446744073709551615]", "[1e20, 7, 100000000000000000000]", "items 0 and 2 are equal" },
	{ J({"uniqueItems": true}), J([[1, 2], [2, 1], 0, false, [], {}]), J([{"a": 1, "b": 2}, {"b": 2, "a": 1}]), "uniqueItems" },
	{ J({"multipleOf": 0.01}), "19.99", "19.999", "multipleOf" },
	{ J({"multipleOf": 0.1}), "0.3", "0.30000000000000004", "multipleOf" },
	{ J({"multipleOf": 3}), "300000000000000000000003", "1e308", "multipleOf" },
	{ J({"maxLength": 2}), "\"\\ud83d\\ude00\\u0000\"", J("a\u0000b"), "must be at most 2, not 3" },
	{ J({"minLength": 2.0}), "10000000000000000000000", "\"\u00e9\"", "minLength" },
	{ J({"minItems": 1, "maxItems": 1e30}), "[0]", "[]", "minItems" },
	{ J({"maxProperties": 0}), "{}", J({"a": 1}), "maxProperties" },
	{ J({"prefixItems": [{"type": "string"}], "items": false}), J(["a"]), J(["a", 1]), "at \"/1\": items: is not allowed" },
	{ J({"contains": {"const": 1}}), "[0, 1]", "[0]", "contains: no item matches" },
	{ J({"contains": {"const": 1}, "minContains": 2}), "[1, 0, 1]", "[1]", "minContains" },
	{ J({"contains": {"const": 1}, "maxContains": 1}), "[1, 0]", "[1, 1]", "maxContains" },
	{ J({"required": ["a"]}), J({"a": null}), J({"A": 1}), "required: property \"a\" is missing" },
	{ J({"dependentRequired": {"a": ["b"]}}), J({"b": 1}), J({"a": 1}), "dependentRequired" },
	{ J({"dependentSchemas": {"a": {"required": ["b"]}}}), "{}", J({"a": 1}), "(schema \"/dependentSchemas/a/required\")" },
	{ J({"properties": {"a/b": {"items": {"minimum": 0}}}}), J({"a/b": [0]}), J({"a/b": [0, -1]}),
	  "invalid output at \"/a~1b/1\": minimum: must be at least 0 (schema \"/properties/a~1b/items/minimum\")" },
	{ J({"patternProperties": {"^a": {"minimum": 1}, "b$": {"maximum": 2}}}), J({"a": 3}), J({"c": 9, "ab": 3}), "at \"/ab\": maximum" },
	{ J({"properties": {"a": true}, "patternProperties": {"^x": true}, "allOf": [{"properties": {"b": true}}], "additionalProperties": false}),
	  J({"a": 1, "x1": 1}), J({"b": 1}), "at \"/b\": additionalProperties: is not allowed" },
	{ J({"propertyNames": {"maxLength": 1}}), J({"a": 1}), J({"a": 1, "bc": 1}), "propertyNames: the name \"bc\" is not allowed" },
	{ J({"allOf": [true, {"minimum": 1}]}), "1", "0", "minimum" },
	{ J({"anyOf": [{"minimum": 5}, {"maximum": 1}]}), "0", "3", "anyOf: matches none of the alternatives (schema" },
	{ J({"oneOf": [{"minimum": 1}, {"maximum": 5}]}), "0", "3", "oneOf: matches more than one" },
	{ J({"not": {"type": "null"}}), "0", "null", "not: must not match" },
	{ J({"else": {"const": 0}, "then": {"const": 9}, "if": {"minimum": 5}}), "0", "6", "const: must be 9" },
	{ PETS, J({"kind": "cat", "lives": 9}), J({"kind": "cat", "lives": 10}),
	  "at \"\": anyOf: matches none of the alternatives; the likeliest fails at \"/lives\": maximum" },

	{ J({"anyOf": [{"properties": {"a": true}}, {"properties": {"b": {"const": 1}}}], "unevaluatedProperties": false}),
	  J({"a": 1, "b": 1}), J({"a": 1, "b": 2}), "at \"/b\": unevaluatedProperties" },
	{ J({"not": {"not": {"properties": {"a": true}}}, "unevaluatedProperties": false}), "{}", J({"a": 1}), "unevaluatedProperties" },
	{ J({"prefixItems": [true], "contains": {"const": 1}, "unevaluatedItems": false}), "[0, 1, 1]", "[0, 1, 2]", "at \"/2\": unevaluatedItems" },

	{ J({"type": "array", "items": {"$ref": "#"}}), "[[[]]]", "[[], [[1]]]", "at \"/1/0/0\": type" },
	{ J({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"const": 1}}}), "1", "2", "const" },
	{ J({"$ref": "#/components/0/A", "components": [{"A": {"$ref": "#x"}}], "$defs": {"x": {"$anchor": "x", "const": 1}}}), "1", "2", "const" },
	{ J({"$id": "https://a.test/b/c/d", "$ref": "../e/./f", "$defs": {"f": {"$id": "/b/e/f", "const": 1}}}), "1", "2", "const" },
	{ J({"$ref": "list", "$defs": {"mine": {"$dynamicAnchor": "T", "type": "string"},
	     "list": {"$id": "list", "items": {"$dynamicRef": "#T"}, "$defs": {"any": {"$dynamicAnchor": "T"}}}}}),
	  J(["a"]), "[1]", "at \"/0\": type" },
	{ J({"type": "string", "format": "email", "x-note": {"type": 1}, "default": {"$ref": "nowhere"}}), J("no address"), "1", "type" },

	{ DRAFT_7 J("$ref": "#/definitions/N", "description": "", "definitions": {"N": {"exclusiveMinimum": 0}}}), "1", "0", "exclusiveMinimum" },
	{ DRAFT_7 J("items": [{"type": "string"}], "additionalItems": false}), J(["a"]), J(["a", 1]), "at \"/1\": additionalItems" },
	{ DRAFT_7 J("items": {"items": [{"type": "string"}]}}), J([["a", 1]]), "[[1]]", "at \"/0/0\": type" },
};

static const struct {
	const char *schema, *message;
} unusable[] = {
	{ "[]", "at \"\": must be of type object or boolean, not array" },
	{ J({"type": "str"}), "at \"/type\": \"str\" is not a type" },
	{ J({"type": []}), "is not a type" },
	{ J({"type": "string\u0000"}), "is not a type" },
	{ J({"properties": {"a": {"minimum": "1"}}}), "unusable schema at \"/properties/a/minimum\": must be of type number" },
	{ J({"properties": {"a": "string"}}), "\"a\" holds \"string\", but a schema is an object" },
	{ J({"$defs": {"unused": {"maxLength": -1}}}), "at \"/$defs/unused/maxLength\"" },
	{ J({"minItems": 1.5}), "whole number" },
	{ J({"minContains": -1}), "whole number" },
	{ J({"multipleOf": 0}), "must be above 0" },
	{ J({"multipleOf": 1234567890123456789012}), "significant digits" },
	{ J({"pattern": 10000000000000000000000}), "must be of type string" },
	{ J({"required": "a"}), "must be of type array" },
	{ J({"required": ["a\u0000b"]}), "without \\u0000" },
	{ J({"dependentRequired": {"a": "b"}}), "array of strings" },
	{ J({"anyOf": []}), "must not be empty" },
	{ J({"not": null}), "object or boolean" },
	{ J({"Required": ["a"]}), "write required" },

	{ J({"items": [true]}), "use prefixItems" },
	{ J({"additionalItems": false}), "older draft" },
	{ J({"minimum": 0, "exclusiveMinimum": true}), "older draft" },
	{ J({"properties": {"a": {"required": true}}}), "older draft" },
	{ J({"$recursiveRef": "#"}), "use $dynamicRef" },
	{ J({"type": "string", "nullable": true}), "add \"null\" to type" },
	{ DRAFT_7 J("dependencies": {"a": ["b"]}}), "dependentRequired" },
	{ DRAFT_7 J("$ref": "#/definitions/a", "minimum": 1, "definitions": {"a": true}}), "wrap it in allOf" },
	{ J({"$schema": "http://json-schema.org/draft-04/schema#"}), "not supported" },

	{ J({"$ref": "https://example.test/a.json"}), "at \"/$ref\": \"https://example.test/a.json\" is in another document" },
	{ J({"anyOf": [true, {"$ref": "other.json#/a"}]}), "another document" },
	{ J({"$ref": "."}), "another document" },
	{ J({"$ref": "#/$defs/missing"}), "leads to no schema" },
	{ J({"$ref": "#missing"}), "leads to no schema" },
	{ J({"$ref": "#/title", "title": "a"}), "leads to no schema" },
	{ J({"$ref": "#/$defs/a%00b", "$defs": {"a": true}}), "leads to no schema" },
	{ J({"$id": "#a"}), "use $anchor" },
	{ J({"$anchor": "1"}), "must be a letter" },
	{ J({"$defs": {"a": {"$id": "x"}, "b": {"$id": "x"}}}), "same URI" },
	{ J({"$defs": {"a": {"$anchor": "x"}, "b": {"$dynamicAnchor": "x"}}}), "same anchor" },
	{ J({"$ref": "#"}), "at \"/$ref\": cyclic reference" },
	{ J({"not": {"$ref": "#"}}), "cyclic reference" },
	{ J({"anyOf": [true, {"$ref": "#"}]}), "cyclic reference" },
	{ J({"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"allOf": [{"$ref": "#/$defs/a"}]}}}), "cyclic reference" },
};
/* clang-format on */

START_TEST(rule_is_enforced_and_named)
{
	expect(rules[_i].schema, rules[_i].valid, VALID, NULL);
	expect(rules[_i].schema, rules[_i].invalid, INVALID, rules[_i].message);
}
END_TEST

START_TEST(unusable_schema_is_refused_when_compiled)
{
	/* No check could blame the schema for a text that is not JSON. */
	expect(unusable[_i].schema, "not JSON", UNUSABLE, unusable[_i].message);
}
END_TEST

START_TEST(boolean_schemas_accept_all_or_nothing)
{
	expect("true", "[1]", VALID, NULL);
	expect("false", "[1]", INVALID, "at \"\": false: is not allowed");
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite;
	TCase *tcase = new_case(&suite, "keywords");

	tcase_add_loop_test(tcase, rule_is_enforced_and_named, 0, ARRAY_SIZE(rules));
	tcase_add_loop_test(tcase, unusable_schema_is_refused_when_compiled, 0,
			    ARRAY_SIZE(unusable));
	tcase_add_test(tcase, boolean_schemas_accept_all_or_nothing);
	return suite;
}

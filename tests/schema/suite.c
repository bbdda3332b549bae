/* The official JSON Schema Test Suite, where there is a copy of it. */
#include <glob.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "expect.h"

static char *read_remote_groups(void)
{
	const char *path = shared_path("json-schema-suite/needs-remote.txt");
	char *text = NULL;
	size_t size = 0;

	if (!path)
		skip_test("no copy of the JSON Schema Test Suite");

	FILE *file = fopen(path, "re");

	ck_assert_ptr_nonnull(file);
	ck_assert_int_gt(getdelim(&text, &size, '\0', file), 0);
	fclose(file);
	return text;
}

/* A group that needs another document must be refused, never answered. Gives the tests run. */
static size_t run_group(const char *file, json_t *group, const char *remote_groups)
{
	auto_free char *schema = json_dumps(json_object_get(group, "schema"), JSON_ENCODE_ANY);
	auto_buffer struct buffer line = { 0 };
	json_t *test;
	size_t index;

	buffer_printf(&line, "%s\t%s\n", file,
		      json_string_value(json_object_get(group, "description")));
	if (strstr(remote_groups, line.data)) {
		expect(schema, "null", UNUSABLE, NULL);
		return 0;
	}
	json_array_foreach(json_object_get(group, "tests"), index, test) {
		auto_free char *text = json_dumps(json_object_get(test, "data"), JSON_ENCODE_ANY);

		expect(schema, text, json_is_true(json_object_get(test, "valid")) ? VALID : INVALID,
		       NULL);
	}
	return index;
}

START_TEST(official_suite_passes)
{
	auto_free char *remote_groups = read_remote_groups();
	auto_buffer struct buffer wildcard = { 0 };
	size_t passed = 0;
	glob_t files;

	buffer_printf(&wildcard, "%s/*.json", shared_path("json-schema-suite/draft2020-12"));
	ck_assert_int_eq(glob(wildcard.data, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		json_auto_t *groups = json_load_file(files.gl_pathv[i], JSON_ALLOW_NUL, NULL);

		ck_assert_msg(groups, "cannot read %s", files.gl_pathv[i]);
		for (size_t j = 0; j < json_array_size(groups); j++)
			passed += run_group(basename(files.gl_pathv[i]), json_array_get(groups, j),
					    remote_groups);
	}
	globfree(&files);
	printf("%zu tests of the official suite passed\n", passed);
	fflush(stdout);
	ck_assert_uint_gt(passed, 1000);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite;

	tcase_add_test(new_case(&suite, "official"), official_suite_passes);
	return suite;
}

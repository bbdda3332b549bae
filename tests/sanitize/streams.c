#include "streams.h"

#include <string.h>

/* Check's own assertions each cost a system call, even when they hold. */
static void require(int status)
{
	if (status < 0)
		ck_abort_msg("%s", sbx_last_error());
}

void free_sanitizer(sbx_sanitizer_t **sanitizer)
{
	sbx_sanitizer_free(*sanitizer);
}

void free_filter(sbx_filter_t **filter)
{
	sbx_filter_free(*filter);
}

sbx_sanitizer_t *sanitizer_from(const char *const settings[])
{
	sbx_sanitizer_t *sanitizer = sbx_sanitizer_new();

	for (; *settings; settings += 2)
		require(sbx_sanitizer_set(sanitizer, settings[0], settings[1]));
	return sanitizer;
}

sbx_filter_t *filter_from(const sbx_sanitizer_t *sanitizer)
{
	sbx_filter_t *filter;

	require(sbx_filter_new(sanitizer, &filter));
	return filter;
}

static const char *collect(const char *text, size_t size, struct buffer *out)
{
	require(buffer_append(out, text, size));
	return out->data;
}

const char *feed(sbx_filter_t *filter, const void *data, size_t size, struct buffer *out)
{
	const char *text;

	require(sbx_filter_write(filter, data, size, &text, &size));
	return collect(text, size, out);
}

const char *feed_text(sbx_filter_t *filter, const char *text, struct buffer *out)
{
	return feed(filter, text, strlen(text), out);
}

const char *feed_gap(sbx_filter_t *filter, const char *marker, struct buffer *out)
{
	const char *text;
	size_t size;

	require(sbx_filter_gap(filter, marker, &text, &size));
	return collect(text, size, out);
}

const char *feed_end(sbx_filter_t *filter, struct buffer *out)
{
	const char *text;
	size_t size;

	require(sbx_filter_finish(filter, &text, &size));
	return collect(text, size, out);
}

void expect_bytes(const sbx_sanitizer_t *sanitizer, const void *data, size_t size,
		  const char *expected)
{
	auto_filter *filter = filter_from(sanitizer);
	auto_buffer struct buffer out = { 0 };
	auto_free char *whole = NULL;
	size_t whole_size;

	require(sbx_sanitize(sanitizer, data, size, &whole, &whole_size));
	ck_assert_str_eq(whole, expected);
	ck_assert_uint_eq(whole_size, strlen(expected));
	for (size_t split = 0; split <= size; split++) {
		feed(filter, data, split, &out);
		feed(filter, (const char *)data + split, size - split, &out);
		if (strcmp(feed_end(filter, &out), expected) != 0)
			ck_abort_msg("split at %zu: \"%s\", not \"%s\"", split, out.data, expected);
		sbx_filter_reset(filter);
		out.size = 0;
	}
	for (size_t i = 0; i < size; i++)
		feed(filter, (const char *)data + i, 1, &out);
	ck_assert_str_eq(feed_end(filter, &out), expected);
}

void expect_text(const sbx_sanitizer_t *sanitizer, const char *text, const char *expected)
{
	expect_bytes(sanitizer, text, strlen(text), expected);
}

Suite *suite_from(const char *name, const TTest *const tests[])
{
	Suite *suite = suite_create(name);
	TCase *tcase = tcase_create(name);

	tcase_set_timeout(tcase, slow(60));
	for (; *tests; tests++)
		tcase_add_test(tcase, *tests);
	suite_add_tcase(suite, tcase);
	return suite;
}

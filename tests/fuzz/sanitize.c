/* The first byte chooses the options, the second the size of the chunks, and the rest is text. */
#include <jansson.h>
#include <string.h>

#include "fuzz.h"
#include "sanitize/filter.h"
#include "util/cleanup.h"

enum {
	FORMAT_BITS = 7,
	WITH_SECRETS = 1 << 3,
	WITH_PROGRESS = 1 << 4,
	WITH_LIMIT = 1 << 5,
	WITH_RAW = 1 << 6,
	WITH_GAP = 1 << 7, /* in the middle of the text */
};

static void require(bool holds)
{
	if (!holds)
		abort();
}

static void set_if(bool wanted, sbx_sanitizer_t *sanitizer, const char *key, const char *value)
{
	require(!wanted || sbx_sanitizer_set(sanitizer, key, value) == 0);
}

/* Kept from one input to the next, since compiling secrets costs more than filtering. */
static const sbx_sanitizer_t *sanitizer_for(uint8_t options)
{
	static const char *const formats[] = { "text", "log", "html",	  "json",
					       "xml",  "csv", "markdown", "shell" };
	static sbx_sanitizer_t *made[WITH_GAP];
	sbx_sanitizer_t **sanitizer = &made[options % WITH_GAP];

	if (*sanitizer)
		return *sanitizer;
	*sanitizer = sbx_sanitizer_new();
	set_if(true, *sanitizer, "for", formats[options & FORMAT_BITS]);
	set_if(options & WITH_SECRETS, *sanitizer, "secret", "hunter2");
	set_if(options & WITH_SECRETS, *sanitizer, "secret", "a\u00E9 a\u00E9");
	set_if(options & WITH_SECRETS, *sanitizer, "redact-tokens", "on");
	set_if(options & WITH_PROGRESS, *sanitizer, "collapse-progress", "on");
	set_if(options & WITH_LIMIT, *sanitizer, "limit", "50");
	set_if(options & WITH_RAW, *sanitizer, "sanitize", "off");
	return *sanitizer;
}

static void write_chunks(sbx_filter_t *filter, struct bytes in, size_t most, struct buffer *out)
{
	while (in.size) {
		struct bytes chunk = bytes_first(in, most);
		const char *text;
		size_t size;

		require(sbx_filter_write(filter, chunk.data, chunk.size, &text, &size) == 0 &&
			buffer_append(out, text, size) == 0);
		in = bytes_after(in, chunk.size);
	}
}

static void run(uint8_t options, plain_copier *copy, struct bytes in, size_t most,
		struct buffer *out)
{
	struct bytes head = bytes_first(in, in.size / 2);
	sbx_filter_t *filter;
	const char *text;
	size_t size;

	require(sbx_filter_new(sanitizer_for(options), &filter) == 0);
	filter_use_path(filter, copy);
	write_chunks(filter, head, most, out);
	if (options & WITH_GAP)
		require(sbx_filter_gap(filter, "|", &text, &size) == 0 &&
			buffer_append(out, text, size) == 0);
	write_chunks(filter, bytes_after(in, head.size), most, out);
	require(sbx_filter_finish(filter, &text, &size) == 0 &&
		buffer_append(out, text, size) == 0);
	sbx_filter_free(filter);
}

static bool equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void check_clean(uint8_t options, struct buffer *out)
{
	/* jansson judges the UTF-8, and owes nothing to our decoder. */
	json_auto_t *valid = json_stringn(buffer_text(out), out->size);

	require(valid && strlen(out->data) == out->size && !strpbrk(out->data, "\033\r\a\b\x7F"));
	require(!(options & WITH_SECRETS) || !strstr(out->data, "hunter2"));
}

static void check_idempotent(struct bytes in)
{
	auto_buffer struct buffer once = { 0 };
	auto_buffer struct buffer twice = { 0 };

	require(filter_all(NULL, NULL, in, &once) == 0 && once.size <= 3 * in.size &&
		filter_all(NULL, NULL, bytes_of(&once), &twice) == 0 &&
		equal(bytes_of(&once), bytes_of(&twice)));
}

static void check_name(struct bytes in)
{
	auto_free char *path = strndup((const char *)in.data, in.size);
	auto_free char *name = NULL;

	require(sbx_sanitize_name(NULL, path, &name) == 0 && strlen(name) <= 1024);
	for (char *rest = name; rest;) {
		const char *part = strsep(&rest, "/");

		require(part[0] && strlen(part) <= 255 && strcmp(part, "..") != 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_buffer struct buffer scalar = { 0 };

	if (size < 2)
		return 0;

	struct bytes in = { data + 2, size - 2 };

	run(data[0], NULL, in, 1 + data[1], &scalar);
	for (const struct plain_path *path = plain_paths(); path->name; path++) {
		auto_buffer struct buffer vector = { 0 };

		run(data[0], path->copy, in, SIZE_MAX, &vector);
		require(equal(bytes_of(&scalar), bytes_of(&vector)));
	}
	if (!(data[0] & WITH_RAW))
		check_clean(data[0], &scalar);
	check_idempotent(in);
	check_name(in);
	require(strchr(sbx_media_type(in.data, in.size), '/'));
	return 0;
}

#include <malloc.h>
#include <string.h>

#include "samples.h"
#include "streams.h"

static const char *const formats[] = { "text", "log", "html",	  "json",
				       "xml",  "csv", "markdown", "shell" };

static const char *on_or_off(uint64_t *seed)
{
	return sample_below(seed, 2) ? "on" : "off";
}

static void feed_in_pieces(sbx_filter_t *filter, const char *data, size_t size, uint64_t *seed,
			   struct buffer *out)
{
	while (size) {
		size_t piece = seed ? 1 + sample_below(seed, size < 50 ? size : 50) : size;

		feed(filter, data, piece, out);
		data += piece;
		size -= piece;
	}
}

/* The output, then the counts, with a gap at `gap` if the text is that long. */
static const char *outcome(sbx_filter_t *filter, const struct buffer *text, size_t gap,
			   uint64_t *seed, struct buffer *out)
{
	size_t head = gap < text->size ? gap : text->size;

	sbx_filter_reset(filter);
	feed_in_pieces(filter, text->data, head, seed, out);
	if (gap < text->size)
		feed_gap(filter, "|", out);
	feed_in_pieces(filter, text->data + head, text->size - head, seed, out);
	feed_end(filter, out);
	for (int kind = 0; sbx_removed_name(kind); kind++)
		buffer_printf(out, " %d", (int)sbx_filter_removed(filter, kind));
	return out->data;
}

START_TEST(chunks_do_not_matter)
{
	auto_buffer struct buffer text = { 0 };
	uint64_t seed = 3;

	for (int round = 0; round < 200; round++) {
		auto_sanitizer *sanitizer = sanitizer_with(
			"for", formats[round % ARRAY_SIZE(formats)], "collapse-progress",
			on_or_off(&seed), "redact-tokens", on_or_off(&seed), "sanitize",
			on_or_off(&seed), "limit", round % 3 ? "0" : "97", "secret", "words x",
			"secret", "\u672C\u8A9E", "secret", "xx");
		auto_filter *filter = filter_from(sanitizer);

		for (int sample = 0; sample < 50; sample++) {
			auto_buffer struct buffer whole = { 0 };
			auto_buffer struct buffer split = { 0 };
			size_t gap = sample_below(&seed, 800);

			sample_text(&seed, 150, &text);
			outcome(filter, &text, gap, NULL, &whole);
			outcome(filter, &text, gap, &seed, &split);
			ck_assert_msg(whole.size == split.size &&
					      memcmp(whole.data, split.data, whole.size) == 0,
				      "round %d, sample %d", round, sample);
		}
	}
}

START_TEST(sanitizing_twice_equals_once)
{
	auto_buffer struct buffer text = { 0 };
	uint64_t seed = 4;

	for (int round = 0; round < 20000; round++) {
		auto_sanitizer *sanitizer = sanitizer_with("collapse-progress", on_or_off(&seed),
							   "limit", round % 2 ? "0" : "41");
		auto_free char *once = NULL;
		auto_free char *twice = NULL;
		size_t size;

		sample_text(&seed, 60, &text);
		ck_assert(sbx_sanitize(sanitizer, text.data, text.size, &once, &size) == 0 &&
			  sbx_sanitize(sanitizer, once, size, &twice, NULL) == 0 &&
			  size <= 3 * text.size);
		ck_assert_str_eq(once, twice);
	}
}

static size_t memory_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* Each start invites some stage to wait for an end that the filling never brings. */
START_TEST(a_stream_needs_constant_memory)
{
	static const char *const streams[][2] = {
		{ "\033]", "x" },
		{ "\033[", "1" },
		{ "", "a" },
		{ "-", "1" },
		{ "", "`" },
		{ "eyJ", "x" },
		{ "", "%" },
		{ "-----BEGIN PRIVATE"
		  " KEY-----\n",
		  "x" },
	};
	auto_sanitizer *sanitizer = sanitizer_with("collapse-progress", "on", "secret", "aaaaaaaa",
						   "redact-tokens", "on");
	static char filling[65536];

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		ck_assert_int_eq(sbx_sanitizer_set(sanitizer, "for", i % 2 ? "csv" : "markdown"),
				 0);

		auto_filter *filter = filter_from(sanitizer);
		auto_buffer struct buffer out = { 0 };
		size_t settled = 0;

		memset(filling, streams[i][1][0], sizeof(filling));
		feed_gap(filter, NULL, &out);
		feed_text(filter, "\n", &out);
		feed_text(filter, streams[i][0], &out);
		for (int round = 0; round < 64; round++) {
			out.size = 0;
			feed(filter, filling, sizeof(filling), &out);
			if (round == 24)
				settled = memory_in_use();
		}
		ck_assert_uint_le(memory_in_use(), settled + sizeof(filling));
	}
}

Suite *test_suite(void)
{
	return suite_with("properties", chunks_do_not_matter, sanitizing_twice_equals_once,
			  a_stream_needs_constant_memory);
}

/*
 * Compares each vector path with the scalar one, and prints the names of those it ran. It needs
 * only the C library, so that it can also be cross-compiled and run in an emulator.
 */
#include <stdio.h>
#include <string.h>

#include "samples.h"
#include "sanitize/text.h"
#include "util/cleanup.h"

static bool agrees(plain_copier *copy, struct bytes in)
{
	auto_buffer struct buffer vector = { 0 };
	auto_buffer struct buffer scalar = { 0 };
	uint64_t removed[2][REMOVED_KINDS] = { 0 };

	if (text_clean(&(struct text){ copy, removed[0] }, in, EDGE_END, &vector) == 0 &&
	    text_clean(&(struct text){ NULL, removed[1] }, in, EDGE_END, &scalar) == 0 &&
	    strcmp(buffer_text(&vector), buffer_text(&scalar)) == 0 && vector.size == scalar.size &&
	    memcmp(removed[0], removed[1], sizeof(removed[0])) == 0)
		return true;
	for (size_t i = 0; i < in.size; i++)
		fprintf(stderr, "%02x", in.data[i]);
	fprintf(stderr, ": the paths differ\n");
	return false;
}

static bool agrees_on_samples(plain_copier *copy)
{
	auto_buffer struct buffer text = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		sample_text(&seed, sample_below(&seed, 120), &text);
		if (!agrees(copy, bytes_of(&text)))
			return false;
	}
	return true;
}

/* Every pair of bytes, and every three that could be or start a character, in changing lanes. */
static bool agrees_on_characters(plain_copier *copy)
{
	uint8_t text[80];
	uint64_t seed = 2;

	for (uint32_t bytes = 0; bytes < 0xF80000; bytes++) {
		uint8_t first = bytes >> 16, second = bytes >> 8, third = bytes;

		if (third != 'a' &&
		    !(first >= 0xE0 && is_continuation(second) && is_continuation(third)))
			continue;

		size_t at = sample_below(&seed, 40);

		memset(text, 'a', sizeof(text));
		memcpy(text + at, (uint8_t[]){ first, second, third, first < 0xF0 ? 'a' : 0x81 },
		       4);
		if (!agrees(copy, (struct bytes){ text, sizeof(text) }))
			return false;
	}
	return true;
}

/* A path that copied nothing would agree on everything. */
static bool copies_honest_text(plain_copier *copy)
{
	static const char text[] = "plain \u00E9\u65E5\u672C\uFF0C\u201C\U0001F600\u201D\tand on\n"
				   "for long enough that the characters above are in a whole block";
	uint8_t out[sizeof(text) + PLAIN_SLACK];

	return copy((const uint8_t *)text, strlen(text), out) == strlen(text);
}

int main(void)
{
	for (const struct plain_path *path = plain_paths(); path->name; path++) {
		bool vector = strcmp(path->name, "ascii") != 0;

		printf("%s\n", path->name);
		if ((vector && !copies_honest_text(path->copy)) || !agrees_on_samples(path->copy) ||
		    !agrees_on_characters(path->copy))
			return 1;
	}
	puts("compare-paths: 1 passed, 0 failed, 0 skipped");
	return 0;
}

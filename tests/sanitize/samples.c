#include "samples.h"

#include <string.h>

#include "util/cleanup.h"

#define FLAG "\U0001F3F4"
#define TAGS_GB "\U000E0067\U000E0062"
#define TAGS_SCT "\U000E0073\U000E0063\U000E0074\U000E007F"

static const char *const honest[] = {
	"plain words ",	      "x",	"\n",	  "\t",		  "100%",   "\u00E9",
	"\u65E5\u672C\u8A9E", "\uFF0C", "\u2014", "\u0915\u094D", "\uD7A3", "\U0001F600",
	"\u2764\uFE0F",	      "\u200D", "\u202F", "\U0010FFFD",
};

static const char *const hostile[] = {
	"\033",
	"\033[",
	"\033[1;31m",
	"\033]",
	"\033P",
	"\033\\",
	"\a",
	"\r",
	"\r\n",
	" ",
	"m",
	"0",
	"\xC2\x9B",
	"\xC2\x9C",
	"\xC2\x9D",
	"\xC2\x85",
	"\x7F",
	"\u200B",
	"\u2060",
	"\uFEFF",
	"\xE2\x80\xAE",
	"\xE2\x81\xA6",
	"\u2028",
	"\uFE0F",
	"\u180B",
	"\U000E0100",
	FLAG,
	TAGS_GB,
	TAGS_SCT,
	(FLAG TAGS_GB TAGS_SCT),
	"\x80",
	"\xE2\x80",
	"\xF0\x9F",
	"\xC0\x80",
	"\xED\xA0\x80",
	"\xE0\x9F\xBF",
	"\xF0\x8F\xBF\xBF",
	"\xF4\x90\x80\x80",
	"```",
	"-",
	"\"",
	"\uFFFF",
};

size_t sample_below(uint64_t *seed, size_t bound)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (*seed >> 33) % bound;
}

static void add(struct buffer *text, const char *piece, size_t size)
{
	if (buffer_append(text, piece, size) < 0)
		abort();
}

void sample_text(uint64_t *seed, size_t pieces, struct buffer *text)
{
	/* Vectors only get to work where the honest runs are long. */
	size_t honest_share = sample_below(seed, 20);

	text->size = 0;
	add(text, "", 0);
	while (pieces--) {
		const char *piece = sample_below(seed, 20) < honest_share
					    ? honest[sample_below(seed, ARRAY_SIZE(honest))]
					    : hostile[sample_below(seed, ARRAY_SIZE(hostile))];
		char byte = (char)sample_below(seed, 256);

		if (sample_below(seed, 30))
			add(text, piece, strlen(piece));
		else
			add(text, &byte, 1);
	}
}

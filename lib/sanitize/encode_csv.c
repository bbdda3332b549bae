/* One CSV field that a spreadsheet shows as it is, and never evaluates. */
#include <string.h>

#include "sanitize/encode.h"
#include "util/cleanup.h"
#include "util/error.h"

/* The opening depends on this much text, which is room for any double written out in full. */
#define MOST_HELD 512

static bool skip_any(struct bytes *text, const char *set)
{
	if (!text->size || !strchr(set, text->data[0]))
		return false;
	*text = bytes_after(*text, 1);
	return true;
}

static bool skip_all(struct bytes *text, const char *set)
{
	size_t before = text->size;

	while (skip_any(text, set))
		;
	return text->size < before;
}

/* One signed number with either decimal mark, perhaps between spaces or with its line's end. */
static bool is_number(struct bytes text)
{
	static const char digits[] = "0123456789";

	skip_all(&text, " ");
	skip_any(&text, "+-");
	skip_any(&text, ".");
	do {
		if (!skip_all(&text, digits))
			return false;
	} while (skip_any(&text, ".,") && text.size && is_digit(text.data[0]));
	if (skip_any(&text, "eE")) {
		skip_any(&text, "+-");
		if (!skip_all(&text, digits))
			return false;
	}
	skip_any(&text, "%");
	skip_all(&text, " \n");
	return !text.size;
}

static bool could_be_formula(struct bytes start, bool whole)
{
	/* East Asian editions also take the full-width forms of = + - and @. */
	static const char *const openers[] = {
		"=", "+", "-", "@", "\t", "\n", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20",
	};

	skip_all(&start, " ");
	if (!whole && start.size < 3)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(openers); i++)
		if (start.size >= strlen(openers[i]) &&
		    memcmp(start.data, openers[i], strlen(openers[i])) == 0)
			return true;
	return false;
}

int encode_csv(struct encoder *encoder, struct bytes in, bool last, struct buffer *out)
{
	if (encoder->opened)
		return encode_escaped(encoder, in, last, out);
	TRY(buffer_append(&encoder->held, in.data, in.size));

	struct bytes text = bytes_of(&encoder->held);
	bool whole = text.size <= MOST_HELD;

	if (whole && !last)
		return 0;

	bool number = whole && is_number(text);

	/* Some readers take any quoted field for text. */
	if (number && !strpbrk(buffer_text(&encoder->held), ", \n"))
		return buffer_append(out, text.data, text.size);
	encoder->opened = true;
	TRY(buffer_append(out, "\"", 1));
	if (!number && could_be_formula(bytes_first(text, MOST_HELD), whole))
		TRY(buffer_append(out, "'", 1));
	return encode_escaped(encoder, text, last, out);
}

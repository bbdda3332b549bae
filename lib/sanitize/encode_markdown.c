/* A fenced code block whose fence is longer than any run of its mark in the text. */
#include <string.h>
#include <sys/param.h>

#include "sanitize/encode.h"
#include "util/error.h"

/* Text up to this size gets the shortest fence that will do; longer text gets the longest. */
#define MOST_HELD (1024 * 1024)

/* cmark keeps a fence's length in one byte, so 255 marks close any longer fence too. */
#define LONGEST_FENCE 255

static size_t longest_run(struct bytes text, uint8_t mark)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < text.size; i++) {
		run = text.data[i] == mark ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	return longest;
}

static void choose_fence(struct encoder *encoder, struct bytes start, bool whole)
{
	size_t backticks = longest_run(start, '`');
	bool tildes = backticks >= LONGEST_FENCE;
	size_t run = tildes ? longest_run(start, '~') : backticks;

	encoder->fence.mark = tildes ? '~' : '`';
	encoder->fence.size = whole ? MIN(MAX(run + 1, 3), LONGEST_FENCE) : LONGEST_FENCE;
}

static int put_fence(const struct encoder *encoder, struct buffer *out)
{
	char line[LONGEST_FENCE + 1];

	memset(line, encoder->fence.mark, encoder->fence.size);
	line[encoder->fence.size] = '\n';
	return buffer_append(out, line, encoder->fence.size + 1);
}

/* Where no fence could be long enough, a space breaks the run that would have closed it. */
static int put_text(struct encoder *encoder, struct bytes text, struct buffer *out)
{
	size_t run = encoder->fence.run;

	TRY(buffer_reserve(out, 2 * text.size));

	char *to = out->data + out->size;

	for (size_t i = 0; i < text.size; i++) {
		run = text.data[i] == encoder->fence.mark ? run + 1 : 0;
		if (run == encoder->fence.size) {
			*to++ = ' ';
			run = 1;
		}
		*to++ = (char)text.data[i];
	}
	out->size = to - out->data;
	encoder->fence.run = run;
	if (text.size)
		encoder->fence.mid_line = text.data[text.size - 1] != '\n';
	return 0;
}

int encode_markdown(struct encoder *encoder, struct bytes in, bool last, struct buffer *out)
{
	if (!encoder->opened) {
		TRY(buffer_append(&encoder->held, in.data, in.size));
		in = bytes_of(&encoder->held);
		if (in.size <= MOST_HELD && !last)
			return 0;
		choose_fence(encoder, bytes_first(in, MOST_HELD), in.size <= MOST_HELD);
		encoder->opened = true;
		TRY(put_fence(encoder, out));
	}
	TRY(put_text(encoder, in, out));
	if (!last)
		return 0;
	TRY(buffer_append(out, "\n", encoder->fence.mid_line));
	return put_fence(encoder, out);
}

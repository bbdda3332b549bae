/*
 * The bytes that opened a sequence are lost, so its rest has to be known by its look. A wrong guess
 * either way is harmless: it widens the gap a little, or leaves a few printable characters.
 */
#include "sanitize/resync.h"

#include <string.h>

#include "util/error.h"

#define ESC 0x1B

/* No sequence goes on past a line feed, so one line is enough to judge from; this bounds it. */
#define MOST_HELD (64 * 1024)

size_t resync_sequence_rest(struct bytes text)
{
	size_t at = text.size && (text.data[0] == '[' || text.data[0] == '(');

	while (at < text.size && text.data[at] >= 0x30 && text.data[at] <= 0x3F)
		at++;
	return at < text.size && is_letter(text.data[at]) ? at + 1 : 0;
}

/* The size up to the end of a control string that did not open in this line, or 0. */
static size_t string_rest(struct bytes line)
{
	for (size_t at = 0; at < line.size; at++) {
		uint8_t byte = line.data[at];
		uint8_t next = at + 1 < line.size ? line.data[at + 1] : 0;

		if (byte == '\a')
			return at + 1;
		if ((byte == ESC && next == '\\') || (byte == 0xC2 && next == 0x9C))
			return at + 2;
		if (byte == ESC || (byte == 0xC2 && next < 0xA0))
			break;
	}
	return 0;
}

static size_t cut_size(struct bytes line, bool had_sequences)
{
	size_t size = string_rest(line);

	if (size || !line.size)
		return size;
	while (size < 3 && size < line.size && is_continuation(line.data[size]))
		size++;
	if (size)
		return size;
	if (had_sequences || memchr(line.data, ESC, line.size))
		return line.data[0] == '\\' ? 1 : resync_sequence_rest(line);
	/* With no other sign of sequences, "text" is a word, but "[1m" and "1;31m" are not. */
	size = resync_sequence_rest(line);
	return size > 2 && line.data[size - 1] == 'm' ? size : 0;
}

int resync_take(struct resync *resync, struct bytes in, enum edge edge, bool had_sequences,
		struct buffer *out)
{
	struct bytes wanted = bytes_first(in, MOST_HELD - resync->line.size);
	const uint8_t *line_end = memchr(wanted.data, '\n', wanted.size);

	if (line_end)
		wanted.size = line_end - wanted.data;
	TRY(buffer_append(&resync->line, wanted.data, wanted.size));
	if (wanted.size == in.size && edge == EDGE_MORE)
		return 0;

	struct bytes line = bytes_of(&resync->line);

	line = bytes_after(line, cut_size(line, had_sequences));
	resync->searching = false;
	resync->line.size = 0;
	TRY(buffer_append(out, line.data, line.size));
	return buffer_append(out, in.data + wanted.size, in.size - wanted.size);
}

#include "sanitize/progress.h"

#include "util/error.h"

#define LONGEST_STATE (64 * 1024)

static int release(struct progress *progress, struct buffer *out)
{
	TRY(buffer_append(out, progress->state.data, progress->state.size));
	progress->state.size = 0;
	return 0;
}

static int end_line(struct progress *progress, bool line_feed, struct buffer *out)
{
	TRY(release(progress, out));
	progress->returned = false;
	progress->released = false;
	return buffer_append(out, "\n", line_feed);
}

static int draw(struct progress *progress, struct bytes text, uint64_t *redraws, struct buffer *out)
{
	if (progress->returned && progress->released)
		TRY(end_line(progress, true, out));
	if (progress->returned) {
		*redraws += progress->state.size != 0;
		progress->state.size = 0;
		progress->returned = false;
	}
	TRY(buffer_append(&progress->state, text.data, text.size));
	progress->released |= progress->state.size > LONGEST_STATE;
	return progress->released ? release(progress, out) : 0;
}

int progress_collapse(struct progress *progress, struct bytes in, enum edge edge, uint64_t *redraws,
		      struct buffer *out)
{
	while (in.size) {
		size_t size = 0;

		while (size < in.size && in.data[size] != '\r' && in.data[size] != '\n')
			size++;
		if (size)
			TRY(draw(progress, bytes_first(in, size), redraws, out));
		else if (in.data[0] == '\n')
			TRY(end_line(progress, true, out));
		else
			progress->returned = true;
		in = bytes_after(in, size ? size : 1);
	}
	if (edge == EDGE_MORE)
		return 0;
	return end_line(progress,
			progress->returned && (progress->state.size || progress->released), out);
}

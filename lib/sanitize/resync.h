/* After a gap, drops the rest of the character or escape sequence that the gap cut. */
#pragma once

#include "sanitize/stage.h"

/* All zeroes is a stream without a gap so far. */
struct resync {
	bool searching;
	struct buffer line; /* the first line after the gap */
};

/*
 * While `searching`, holds bytes until it can tell where whole text resumes, and then passes them
 * on from there. `had_sequences` says whether the stream has used escape sequences before.
 */
int resync_take(struct resync *resync, struct bytes in, enum edge edge, bool had_sequences,
		struct buffer *out);

/* How many of the first bytes could be the end of a control sequence, such as "1;31m". */
size_t resync_sequence_rest(struct bytes text);

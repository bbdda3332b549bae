/* Reads text as if its percent escapes and the line wrapping of its encoded data were undone. */
#pragma once

#include "sanitize/stage.h"

/* A line feed is wrapping if it follows this many base64 or hex digits. Tools wrap at 60 to 76. */
#define WRAPPED_LINE 48

enum {
	DECODED_NOTHING = -1,	/* wrapping */
	DECODED_UNFINISHED = -2 /* an escape that the next bytes may complete */
};

/*
 * Gives the byte that the text at *at stands for, or one of the values above, and moves *at past it
 * unless it is unfinished. `text` must have WRAPPED_LINE bytes before *at if its stream did.
 * `after_gap` says that its first line lacks a start, and `complete` that nothing follows it.
 */
int decode_next(struct bytes text, size_t *at, bool after_gap, bool complete);

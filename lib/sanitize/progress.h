/* Keeps only the last state of a line that is redrawn with carriage returns. */
#pragma once

#include "sanitize/stage.h"

/* All zeroes is a new stream. */
struct progress {
	struct buffer state; /* the latest text of the current line */
	bool returned;	     /* a CR has come since that text */
	bool released; /* the text was too long to be a progress bar, and has been passed on */
};

/* Takes text that still has its CRs, and passes on none. Adds to *redraws. */
int progress_collapse(struct progress *progress, struct bytes in, enum edge edge, uint64_t *redraws,
		      struct buffer *out);

/* One direction of a relayed connection, between two non-blocking sockets. */
#pragma once

#include <sys/types.h>

#include "launcher/network/inspector.h"

/* Set up `inspector`; the rest starts as zeroes. */
struct flow {
	struct inspector inspector;
	struct buffer pending; /* read, and not yet written */
	enum {
		FLOW_OPEN,
		FLOW_ENDING, /* all has been read */
		FLOW_ENDED,  /* and written */
		FLOW_BROKEN, /* a socket failed */
	} state;
};

/* Whether it has bytes to write. It reads no more until they are gone. */
bool flow_is_backed_up(const struct flow *flow);

/*
 * Moves what it can without waiting, reading at most `most` bytes, and gives the number read. Gives
 * -EDQUOT if `most` is 0 and there is more, or the inspector's refusal.
 */
ssize_t flow_move(struct flow *flow, int from, int to, size_t most);

void flow_free(struct flow *flow);

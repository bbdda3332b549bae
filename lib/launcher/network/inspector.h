/*
 * Reads what a program sends to an approved name, for signs that it is meant for another site at
 * the same address. Nothing is held back until the protocol is known, so no other protocol can
 * stall.
 */
#pragma once

#include "launcher/network/http.h"
#include "launcher/network/tls.h"

/* The longest TLS hello, and the longest line of HTTP outside a body. */
#define INSPECTED_MAX 32768

#define ALL_UNSEEN UINT64_MAX

/* Set `name`; the rest starts as zeroes. With `unseen` at ALL_UNSEEN, it passes everything. */
struct inspector {
	const char *name;
	uint64_t unseen; /* how many of the next bytes it need not see */
	size_t held;	 /* how many of the latest bytes must not be passed on yet */

	bool is_tls;
	struct tls tls;
	struct http http;
	struct buffer line;
};

/*
 * Takes the next bytes; `data` may be NULL for up to `unseen` of them. Gives a negative errno, with
 * a message, if none of these, nor of those held, may be passed on.
 */
int inspector_take(struct inspector *inspector, const char *data, size_t size);

/* The same for the end of the stream. */
int inspector_end(struct inspector *inspector);

void inspector_free(struct inspector *inspector);

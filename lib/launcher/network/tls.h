/* Finds the server names in a TLS ClientHello (RFC 8446, RFC 6066), however it is cut up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/buffer.h"

#define TLS_HEADER_SIZE 5

/* A record's header and the first byte of its content. */
#define TLS_SNIFF_SIZE (TLS_HEADER_SIZE + 1)

/* Starts as zeroes. */
struct tls {
	uint8_t header[TLS_HEADER_SIZE];
	size_t header_size, record_left;
	struct buffer hello; /* the caller frees it */
};

bool tls_may_start_with(uint8_t first);

/* Whether a server could take a stream that starts with these TLS_SNIFF_SIZE bytes for TLS. */
bool tls_starts(const uint8_t *data);

/*
 * Takes the next bytes of a stream. Gives 1 once the hello is whole and names no server but `name`,
 * 0 until then, or a negative errno with a message.
 */
int tls_take(struct tls *tls, const uint8_t *data, size_t size, const char *name);

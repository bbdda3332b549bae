/* What the stages of a filter share. Each takes a run of bytes and appends to a buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sandbox/sanitize.h>

#include "util/buffer.h"

#define REMOVED_KINDS (SBX_REMOVED_TRUNCATED + 1)

/* What follows the bytes that a stage is given. */
enum edge {
	EDGE_MORE,
	EDGE_GAP,
	EDGE_END,
};

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_of(const struct buffer *buffer)
{
	return (struct bytes){ (const uint8_t *)(buffer->data ? buffer->data : ""), buffer->size };
}

static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
	return (struct bytes){ bytes.data + count, bytes.size - count };
}

static inline struct bytes bytes_first(struct bytes bytes, size_t most)
{
	return (struct bytes){ bytes.data, bytes.size < most ? bytes.size : most };
}

/* <ctype.h> would follow the host program's locale. */
static inline bool is_digit(uint8_t byte)
{
	return byte >= '0' && byte <= '9';
}

static inline bool is_letter(uint8_t byte)
{
	return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline bool is_continuation(uint8_t byte)
{
	return (byte & 0xC0) == 0x80;
}

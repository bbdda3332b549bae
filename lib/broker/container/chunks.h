/* An attached container's output: the stream's number, three zeroes, a big-endian u32 size, bytes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Takes the engine's bytes in any pieces. Set `deliver` and `owner`, and leave the rest zero. */
struct chunk_reader {
	void (*deliver)(void *owner, int stream, const char *data, size_t size);
	void *owner;

	unsigned char header[8];
	size_t header_size;
	uint32_t left;
};

void chunks_read(struct chunk_reader *reader, const char *data, size_t size);

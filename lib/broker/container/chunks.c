#include "broker/container/chunks.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

static void take_header_byte(struct chunk_reader *reader, unsigned char byte)
{
	reader->header[reader->header_size++] = byte;
	if (reader->header_size < sizeof(reader->header))
		return;
	memcpy(&reader->left, reader->header + 4, sizeof(reader->left));
	reader->left = be32toh(reader->left);
	reader->header_size = 0;
}

void chunks_read(struct chunk_reader *reader, const char *data, size_t size)
{
	for (size_t at = 0; at < size;) {
		size_t part = MIN(reader->left, size - at);

		reader->left -= part;
		if (part)
			reader->deliver(reader->owner, reader->header[0], data + at, part);
		else
			take_header_byte(reader, data[at++]);
		at += part;
	}
}

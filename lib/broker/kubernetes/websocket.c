#include "broker/kubernetes/websocket.h"

#include <string.h>
#include <sys/param.h>

#define FINAL 0x80
#define MASKED 0x80
#define IS_CONTROL 0x08
#define SIZE_IN_2_BYTES 126
#define SIZE_IN_8_BYTES 127

size_t websocket_wrap(unsigned char *payload, size_t size, enum opcode opcode, uint32_t mask)
{
	bool small = size < SIZE_IN_2_BYTES;
	unsigned char *key = payload - sizeof(mask), *header = key - (small ? 2 : 4);

	header[0] = FINAL | opcode;
	header[1] = MASKED | (small ? size : SIZE_IN_2_BYTES);
	if (!small) {
		header[2] = size >> 8;
		header[3] = size;
	}
	memcpy(key, &mask, sizeof(mask));
	for (size_t i = 0; i < size; i++)
		payload[i] ^= key[i % sizeof(mask)];
	return payload - header;
}

static int opcode_of(const struct websocket_reader *reader)
{
	return reader->header[0] & ~FINAL;
}

static void take_header_byte(struct websocket_reader *reader, unsigned char byte)
{
	reader->header[reader->header_size++] = byte;

	size_t size = reader->header[1];
	size_t whole = size == SIZE_IN_8_BYTES ? 10 : size == SIZE_IN_2_BYTES ? 4 : 2;
	int opcode = opcode_of(reader);

	if (reader->header_size < whole)
		return;
	reader->header_size = 0;
	reader->left = whole == 2 ? size : 0;
	for (size_t i = 2; i < whole; i++)
		reader->left = reader->left << 8 | reader->header[i];
	if (opcode == OPCODE_BINARY)
		reader->has_channel = false;
	if (opcode == OPCODE_PING) {
		reader->ping_size = 0;
		reader->pinged = !reader->left;
	}
	reader->closed = size & MASKED || (opcode & IS_CONTROL && whole > 2) ||
			 (opcode != OPCODE_MORE && opcode != OPCODE_BINARY &&
			  opcode != OPCODE_PING && opcode != OPCODE_PONG);
}

static void take_payload(struct websocket_reader *reader, const char *data, size_t size)
{
	reader->left -= size;
	if (opcode_of(reader) == OPCODE_PING) {
		memcpy(reader->ping + reader->ping_size, data, size);
		reader->ping_size += size;
		reader->pinged = !reader->left;
	}
	if (opcode_of(reader) & IS_CONTROL)
		return;
	if (!reader->has_channel) {
		reader->has_channel = true;
		reader->channel = *data++;
		size--;
	}
	if (size)
		reader->deliver(reader->channel, data, size);
}

void websocket_read(struct websocket_reader *reader, const char *data, size_t size)
{
	for (size_t at = 0; at < size && !reader->closed;) {
		size_t part = MIN(reader->left, size - at);

		if (part)
			take_payload(reader, data + at, part);
		else
			take_header_byte(reader, data[at++]);
		at += part;
	}
}

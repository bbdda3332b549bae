/* A WebSocket's frames, as Kubernetes uses them: a message's first byte names its channel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum opcode {
	OPCODE_MORE = 0,
	OPCODE_BINARY = 2,
	OPCODE_CLOSE = 8,
	OPCODE_PING = 9,
	OPCODE_PONG = 10,
};

enum channel {
	CHANNEL_STDIN,
	CHANNEL_STDOUT,
	CHANNEL_STDERR,
	CHANNEL_EXIT, /* a Status in JSON */
};

#define WEBSOCKET_HEADER_MAX 8
#define WEBSOCKET_PAYLOAD_MAX 65535

/* Masks a payload in place and puts its header before it. Gives the size of that header. */
size_t websocket_wrap(unsigned char *payload, size_t size, enum opcode opcode, uint32_t mask);

/* Takes the server's bytes in any pieces. Set `deliver`, and leave the rest zero. */
struct websocket_reader {
	void (*deliver)(int channel, const char *data, size_t size);
	bool closed; /* also by a frame that breaks the protocol */
	bool pinged; /* with these bytes; the caller clears it */
	unsigned char ping[125];
	size_t ping_size;

	unsigned char header[10];
	size_t header_size;
	uint64_t left;
	bool has_channel;
	unsigned char channel;
};

void websocket_read(struct websocket_reader *reader, const char *data, size_t size);

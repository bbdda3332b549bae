/* The input is a sandbox's output, as an engine's chunks and as a cluster's WebSocket frames. */
#include <stdlib.h>
#include <sys/param.h>

#include "broker/container/chunks.h"
#include "broker/kubernetes/websocket.h"
#include "fuzz.h"

static struct seen {
	uint64_t hash, count;
} seen;

static void take(int stream, const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		seen.hash = (seen.hash * 257 + stream) * 257 + (unsigned char)data[i];
	seen.count += size;
}

static void take_chunk(void *owner, int stream, const char *data, size_t size)
{
	(void)owner;
	take(stream, data, size);
}

static uint64_t read_chunks(const char *data, size_t size, size_t step)
{
	struct chunk_reader reader = { take_chunk };

	seen = (struct seen){ 0 };
	for (size_t at = 0; at < size; at += step)
		chunks_read(&reader, data + at, MIN(step, size - at));
	return seen.hash;
}

static uint64_t read_frames(const char *data, size_t size, size_t step)
{
	struct websocket_reader reader = { take };

	seen = (struct seen){ 0 };
	for (size_t at = 0; at < size; at += step)
		websocket_read(&reader, data + at, MIN(step, size - at));
	if (reader.ping_size > sizeof(reader.ping))
		abort();
	return seen.hash * 4 + reader.closed * 2 + reader.pinged;
}

/* The pieces make no difference, and the callers' buffers count on getting no more than came in. */
static void check(uint64_t (*parse)(const char *, size_t, size_t), const char *data, size_t size)
{
	uint64_t whole = parse(data, size, size);

	if (seen.count > size || parse(data, size, 1) != whole ||
	    parse(data, size, 2 + size % 13) != whole)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check(read_chunks, (const char *)data, size);
	check(read_frames, (const char *)data, size);
	return 0;
}

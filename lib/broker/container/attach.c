/* Output comes in chunks: the stream's number, three zeroes, a big-endian u32 size, the bytes. */
#include "broker/container/attach.h"

#include <endian.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "util/cleanup.h"

/* One direction. Its source is read only once it is empty. */
struct lane {
	int from, to;
	size_t start, end;
	char bytes[64 * 1024];
};

struct chunk {
	unsigned char header[8];
	size_t header_size;
	uint32_t left;
};

/* Keeps of the lane's bytes only those of stdout. */
static void unwrap(struct lane *lane, struct chunk *chunk, struct ending *ending)
{
	size_t kept = 0;

	for (size_t at = 0; at < lane->end;) {
		size_t size = MIN(chunk->left, lane->end - at);

		if (!size) {
			chunk->header[chunk->header_size++] = lane->bytes[at++];
			if (chunk->header_size == sizeof(chunk->header)) {
				memcpy(&chunk->left, chunk->header + 4, sizeof(chunk->left));
				chunk->left = be32toh(chunk->left);
				chunk->header_size = 0;
			}
		} else if (chunk->header[0] == STDOUT_FILENO) {
			memmove(lane->bytes + kept, lane->bytes + at, size);
			kept += size;
		} else {
			ending_add_words(ending, lane->bytes + at, size);
		}
		at += size;
		chunk->left -= size;
	}
	lane->end = kept;
}

/* Gives the number of bytes, or -1 at the end. */
static ssize_t fill(struct lane *lane)
{
	if (lane->start < lane->end)
		return 0;

	ssize_t got = recv(lane->from, lane->bytes, sizeof(lane->bytes), MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && errno == EAGAIN ? 0 : -1;
	lane->start = 0;
	lane->end = got;
	return got;
}

/* What a side no longer takes is dropped: its last output is still to be read. */
static void drain(struct lane *lane)
{
	if (lane->start == lane->end)
		return;

	ssize_t sent = send(lane->to, lane->bytes + lane->start, lane->end - lane->start,
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent >= 0 || errno != EAGAIN)
		lane->start = sent < 0 ? lane->end : lane->start + sent;
}

static short events_for(const struct lane *from_it, const struct lane *to_it)
{
	return (from_it->start == from_it->end ? POLLIN : 0) |
	       (to_it->start < to_it->end ? POLLOUT : 0);
}

void attach_pump(int channel, int attached, struct ending *ending, void (*on_life)(void))
{
	static struct lane input, output;
	struct chunk chunk = { 0 };

	input.from = output.to = channel;
	input.to = output.from = attached;
	for (;;) {
		short wanted = events_for(&output, &input);
		struct pollfd waits[] = { { channel, events_for(&input, &output) | POLLRDHUP },
					  { wanted ? attached : -1, wanted } };

		poll(waits, ARRAY_SIZE(waits), -1);
		if (waits[0].revents & ~(POLLIN | POLLOUT) || fill(&input) < 0)
			return;
		drain(&input);

		ssize_t got = fill(&output);

		if (got < 0)
			return;
		if (got > 0)
			unwrap(&output, &chunk, ending);
		if (got > 0 && on_life)
			take_pointer(on_life)();
		drain(&output);
	}
}

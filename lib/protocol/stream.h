/* Frames over a socket, with a queue each way. No call blocks or raises SIGPIPE. */
#pragma once

#include <stdbool.h>

#include "protocol/frame.h"

struct stream {
	int fd;
	struct buffer in, out;
	size_t in_used, out_sent;
};

static inline int stream_queue(struct stream *stream, const struct frame *frame)
{
	return frame_encode(&stream->out, frame);
}

static inline size_t stream_unsent(const struct stream *stream)
{
	return stream->out.size - stream->out_sent;
}

/* Sends what the socket takes. Gives 0, or -EPIPE if the peer is gone. */
int stream_send(struct stream *stream);

/* Reads once. Gives the number of bytes, 0 if none are waiting, or -EPIPE if the peer is gone. */
int stream_receive(struct stream *stream);

/* Gives 1 and a frame that lasts until stream_receive or stream_trim, 0 for none, or -EPROTO. */
int stream_next(struct stream *stream, struct frame *frame);

/* Frees the queues that have grown large and are empty again. */
void stream_trim(struct stream *stream);

void stream_close(struct stream *stream);

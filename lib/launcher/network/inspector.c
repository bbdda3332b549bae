#include "launcher/network/inspector.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <sys/types.h>

#include "util/error.h"

/* The functions that give ssize_t give the number of bytes that they took, or a negative errno. */

static void stop_looking(struct inspector *inspector)
{
	inspector_free(inspector);
	inspector->unseen = ALL_UNSEEN;
	inspector->held = 0;
}

static ssize_t take_hello(struct inspector *inspector, const char *data, size_t size)
{
	size = MIN(size, INSPECTED_MAX - inspector->held);
	if (!size)
		return fail_with(E2BIG, "a TLS hello of more than %d bytes", INSPECTED_MAX);

	int whole = tls_take(&inspector->tls, (const uint8_t *)data, size, inspector->name);

	TRY(whole);
	inspector->held += size;
	if (whole)
		stop_looking(inspector);
	return size;
}

static ssize_t sniff_tls(struct inspector *inspector, const char *data)
{
	struct buffer *start = &inspector->line;

	TRY(buffer_append(start, data, 1));
	if (start->size < TLS_SNIFF_SIZE)
		return 1;
	inspector->is_tls = tls_starts((const uint8_t *)start->data);
	if (inspector->is_tls)
		TRY(tls_take(&inspector->tls, (const uint8_t *)start->data, start->size,
			     inspector->name));
	else
		stop_looking(inspector);
	return 1;
}

static int end_line(struct inspector *inspector)
{
	struct buffer *line = &inspector->line;
	int64_t body = http_take_line(&inspector->http, line->data, line->size, inspector->name);

	if (body < 0)
		return (int)body;
	inspector->unseen = body;
	inspector->held = line->size = 0;
	if (inspector->http.place == HTTP_NOT)
		stop_looking(inspector);
	return 0;
}

static ssize_t take_line(struct inspector *inspector, const char *data, size_t size)
{
	struct buffer *line = &inspector->line;
	bool is_http = inspector->http.place != HTTP_MAYBE;
	size_t room = INSPECTED_MAX - line->size;
	const char *end = memchr(data, '\n', MIN(size, room + 1));
	size_t part = end ? (size_t)(end - data) : MIN(size, room);

	TRY(buffer_append(line, data, part));
	buffer_text(line);
	if (end) {
		TRY(end_line(inspector));
		return part + 1;
	}
	if (part) {
		inspector->held = is_http ? line->size : 0;
		return part;
	}
	if (is_http || http_may_start(line->data))
		return fail_with(E2BIG, "a line of HTTP of more than %d bytes", INSPECTED_MAX);
	stop_looking(inspector);
	return size;
}

static ssize_t take_some(struct inspector *inspector, const char *data, size_t size)
{
	const struct buffer *line = &inspector->line;

	if (inspector->is_tls)
		return take_hello(inspector, data, size);
	if (inspector->http.place != HTTP_MAYBE)
		return take_line(inspector, data, size);
	if (!line->size && isspace((unsigned char)*data))
		return 1;
	if (tls_may_start_with(line->size ? *line->data : *data))
		return sniff_tls(inspector, data);
	return take_line(inspector, data, size);
}

int inspector_take(struct inspector *inspector, const char *data, size_t size)
{
	for (size_t at = 0; at < size && inspector->unseen != ALL_UNSEEN;) {
		ssize_t taken = MIN(size - at, inspector->unseen);

		inspector->unseen -= taken;
		if (!taken)
			taken = take_some(inspector, data + at, size - at);
		if (taken < 0)
			return (int)taken;
		at += taken;
	}
	return 0;
}

/* Some servers take the end of the stream for the end of a line. */
int inspector_end(struct inspector *inspector)
{
	if (inspector->is_tls && inspector->unseen != ALL_UNSEEN)
		return fail_with(EPROTO, "an unfinished TLS hello");
	if (!inspector->line.size)
		return 0;
	buffer_text(&inspector->line);
	return end_line(inspector);
}

void inspector_free(struct inspector *inspector)
{
	buffer_free(&inspector->tls.hello);
	buffer_free(&inspector->line);
}

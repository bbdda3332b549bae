#include "launcher/network/tls.h"

#include <sys/param.h>

#include "policy/allow.h"
#include "util/error.h"

#define RECORD_FIRST 20
#define RECORD_HANDSHAKE 22
#define RECORD_LAST 23
#define MAJOR_VERSION 3
#define CLIENT_HELLO 1
#define VERSION_AND_RANDOM_SIZE 34
#define EXTENSION_SERVER_NAME 0

struct span {
	const uint8_t *data;
	size_t size;
};

static bool skip(struct span *span, size_t size)
{
	if (size > span->size)
		return false;
	*span = (struct span){ span->data + size, span->size - size };
	return true;
}

static bool take_number(struct span *span, size_t width, size_t *number)
{
	*number = 0;
	for (size_t i = 0; i < MIN(width, span->size); i++)
		*number = *number << 8 | span->data[i];
	return skip(span, width);
}

/* A length of `width` bytes, and that many bytes more. */
static bool take_vector(struct span *span, size_t width, struct span *vector)
{
	if (!take_number(span, width, &vector->size))
		return false;
	vector->data = span->data;
	return skip(span, vector->size);
}

static int malformed(void)
{
	return fail_with(EPROTO, "a malformed TLS hello");
}

/* There should be one name, in one extension. Servers differ on which of several counts. */
static int check_names(struct span extension, const char *name)
{
	struct span list, given;
	char host[HOST_NAME_ROOM];

	if (!take_vector(&extension, 2, &list) || extension.size)
		return malformed();
	while (list.size) {
		if (!skip(&list, 1) || !take_vector(&list, 2, &given))
			return malformed();
		if (!host_name_read((const char *)given.data, given.size, host) ||
		    !equal(host, name))
			return fail_with(EACCES, "with the TLS server name %.*s",
					 (int)MIN(given.size, HOST_NAME_ROOM), given.data);
	}
	return 0;
}

static int check_hello(struct span hello, const char *name)
{
	struct span session, ciphers, compressions, extensions = { 0 }, extension;
	size_t type;

	if (!skip(&hello, VERSION_AND_RANDOM_SIZE) || !take_vector(&hello, 1, &session) ||
	    !take_vector(&hello, 2, &ciphers) || !take_vector(&hello, 1, &compressions) ||
	    (hello.size && !take_vector(&hello, 2, &extensions)) || hello.size)
		return malformed();
	while (extensions.size) {
		if (!take_number(&extensions, 2, &type) || !take_vector(&extensions, 2, &extension))
			return malformed();
		if (type == EXTENSION_SERVER_NAME)
			TRY(check_names(extension, name));
	}
	return 1;
}

static int check_if_whole(const struct buffer *gathered, const char *name)
{
	struct span message = { (const uint8_t *)gathered->data, gathered->size }, hello;

	if (message.data[0] != CLIENT_HELLO)
		return malformed();
	return skip(&message, 1) && take_vector(&message, 3, &hello) ? check_hello(hello, name) : 0;
}

bool tls_may_start_with(uint8_t first)
{
	return first >= RECORD_FIRST && first <= RECORD_LAST;
}

/*
 * Some servers ignore a record's version, or let a warning or a change of cipher come first. Like a
 * hello, each of those starts with a 1.
 */
bool tls_starts(const uint8_t *data)
{
	return tls_may_start_with(data[0]) &&
	       (data[1] == MAJOR_VERSION || data[TLS_HEADER_SIZE] == CLIENT_HELLO);
}

static int take_header_byte(struct tls *tls, uint8_t byte)
{
	tls->header[tls->header_size++] = byte;
	if (tls->header_size < TLS_HEADER_SIZE)
		return 0;
	tls->header_size = 0;
	tls->record_left = tls->header[3] << 8 | tls->header[4];
	return tls->header[0] == RECORD_HANDSHAKE && tls->record_left ? 0 : malformed();
}

int tls_take(struct tls *tls, const uint8_t *data, size_t size, const char *name)
{
	int status = 0;

	for (struct span rest = { data, size }; rest.size && status == 0;) {
		size_t part = MIN(rest.size, tls->record_left);

		if (part) {
			TRY(buffer_append(&tls->hello, rest.data, part));
			tls->record_left -= part;
			status = check_if_whole(&tls->hello, name);
		} else {
			status = take_header_byte(tls, *rest.data);
		}
		skip(&rest, part ? part : 1);
	}
	return status;
}

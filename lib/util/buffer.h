/* A growable run of bytes. All zeroes is an empty buffer. */
#pragma once

#include <stddef.h>

struct buffer {
	char *data; /* NULL until something is reserved; otherwise has room for a NUL at size */
	size_t size;
	size_t capacity;
};

/* Makes room for `extra` more bytes and a NUL. Like the appends, gives 0 or -ENOMEM. */
int buffer_reserve(struct buffer *buffer, size_t extra);
int buffer_append(struct buffer *buffer, const void *data, size_t size);
int buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

/* The contents, followed by a NUL. Never NULL. */
const char *buffer_text(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#define auto_buffer __attribute__((cleanup(buffer_free)))

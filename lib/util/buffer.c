#include "util/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/error.h"

int buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (extra > SIZE_MAX / 4 - buffer->size)
		return fail_memory();

	size_t needed = buffer->size + extra + 1;

	if (buffer->data && needed <= buffer->capacity)
		return 0;

	size_t capacity = buffer->capacity ? buffer->capacity * 2 : 64;

	if (capacity < needed)
		capacity = needed;

	char *data = realloc(buffer->data, capacity);

	if (!data)
		return fail_memory();
	buffer->data = data;
	buffer->capacity = capacity;
	return 0;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	TRY(buffer_reserve(buffer, size));
	if (size)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return 0;
}

int buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int size = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (size < 0)
		return fail_errno("format text");
	TRY(buffer_reserve(buffer, size));
	va_start(arguments, format);
	vsnprintf(buffer->data + buffer->size, (size_t)size + 1, format, arguments);
	va_end(arguments);
	buffer->size += size;
	return 0;
}

void buffer_drop(struct buffer *buffer, size_t size)
{
	if (!size)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
	if (!buffer->data)
		return "";
	buffer->data[buffer->size] = '\0';
	return buffer->data;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

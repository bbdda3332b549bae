#include "util/strings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/error.h"

static int adopt(struct strings *list, char *text)
{
	if (!text)
		return fail_memory();
	if (list->count + 2 > list->capacity) {
		size_t capacity = list->capacity ? list->capacity * 2 : 4;
		char **item = reallocarray(list->item, capacity, sizeof(*item));

		if (!item) {
			free(text);
			return fail_memory();
		}
		list->item = item;
		list->capacity = capacity;
	}
	list->item[list->count++] = text;
	list->item[list->count] = NULL;
	list->bytes += strlen(text) + 1;
	return 0;
}

int strings_add(struct strings *list, const char *text)
{
	return adopt(list, strdup(text));
}

int strings_printf(struct strings *list, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	return adopt(list, size < 0 ? NULL : text);
}

int strings_add_all(struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		TRY(strings_add(list, more->item[i]));
	return 0;
}

bool strings_has(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (equal(list->item[i], text))
			return true;
	return false;
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->item[i]);
	free(list->item);
	*list = (struct strings){ 0 };
}

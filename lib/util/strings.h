/* A list of owned strings. All zeroes is an empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct strings {
	char **item; /* NULL while empty; otherwise ends with NULL, as an argv does */
	size_t count;
	size_t capacity;
	size_t bytes; /* of all items, their NULs included */
};

/* These give 0 or -ENOMEM. */
int strings_add(struct strings *list, const char *text);
int strings_printf(struct strings *list, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int strings_add_all(struct strings *list, const struct strings *more);

bool strings_has(const struct strings *list, const char *text);
void strings_free(struct strings *list);

#define auto_strings __attribute__((cleanup(strings_free)))

static inline bool equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

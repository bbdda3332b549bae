/* Assertions on verdicts, through the public interface. */
#pragma once

#include <errno.h>
#include <sandbox/schema.h>

#include "harness.h"
#include "util/buffer.h"
#include "util/cleanup.h"

/* JSON without the escaping. It must not contain an unbalanced parenthesis outside a string. */
#define J(...) #__VA_ARGS__

enum verdict {
	VALID = 0,
	INVALID = -EBADMSG,
	UNUSABLE = -EINVAL,
};

/* Compiles `schema` unless it is NULL, and checks `text`. Any message must be printable ASCII. */
int verdict_of(const char *schema, const char *text);

/* `message`, unless it is NULL, is part of the error. */
void expect(const char *schema, const char *text, enum verdict verdict, const char *message);

/* Appends `format` `count` times. Its %1$d is the number of the repeat, and %2$d that of the next.
 */
void repeat(struct buffer *buffer, const char *format, int count);

/* `before`, `format` repeated as above, and `after`. The caller frees it. */
char *repeated(const char *before, const char *format, int count, const char *after);

/* Adds a case to a new suite, with time for slow builds. */
TCase *new_case(Suite **suite, const char *name);

/* Safe relative file names. */
#pragma once

#include "sanitize/stage.h"

#define LONGEST_NAME 1024
#define LONGEST_PART 255

/* Appends one clean part with `suffix` before its extension, cutting its stem if it must. */
int name_append_part(struct buffer *name, struct bytes part, const char *suffix);

/* The spellings of a secret that programs print. */
#pragma once

#include "sanitize/stage.h"

/*
 * Appends each form of `secret` to `forms`, with a NUL after it. There are too many ways to
 * percent-encode or wrap one to list them, so the search undoes those instead.
 */
int forms_of_secret(const char *secret, struct buffer *forms);

/* `text` without the white space around it, which files and shells add to a secret. */
struct bytes forms_trim(struct bytes text);

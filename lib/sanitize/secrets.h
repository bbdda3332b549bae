/* What to redact, compiled. Immutable and counted, so that any number of streams can share it. */
#pragma once

#include <stdatomic.h>

#include "sanitize/automaton.h"
#include "sanitize/tokens.h"

struct secrets {
	atomic_size_t references;
	struct buffer forms; /* every form of every secret, each with a NUL after it */
	size_t longest;	     /* the size of the longest form; 0 if there are none */
	struct automaton automaton;
	struct token_formats *tokens; /* NULL unless asked for */
};

/* Whether a value can be a secret. The error never quotes it. */
int secrets_check(const char *value);

/* `values` holds checked secrets, each with a NUL after it. */
int secrets_compile(const struct buffer *values, bool tokens, struct secrets **secrets);

struct secrets *secrets_ref(struct secrets *secrets);
void secrets_unref(struct secrets *secrets);

/*
 * How many of the first bytes of `text` are the rest of a form whose start was lost. If `cut`, the
 * text also ends at a gap, and may be the middle of one.
 */
size_t secrets_cut_rest(const struct secrets *secrets, struct bytes text, bool cut);

/* Well-known formats of tokens and private keys. */
#pragma once

#include "sanitize/stage.h"

/* How much text after a gap tokens_cut_rest() needs. */
#define TOKENS_WINDOW (17 * 1024)

/* The compiled formats, which threads can share, and the scratch space of one stream. */
struct token_formats;
struct token_search;

enum token_found {
	TOKEN_NONE,
	TOKEN_WHOLE,
	TOKEN_OPEN, /* what reaches the end of the text could become one */
};

int tokens_compile(struct token_formats **formats);
void tokens_free(struct token_formats *formats);

int tokens_search_new(const struct token_formats *formats, struct token_search **search);
void tokens_search_free(struct token_search *search);

/*
 * Looks for the first token at or after `from`, reading up to three bytes before it for context.
 * Gives an enum token_found, with range[] set unless it is TOKEN_NONE, or a negative errno.
 */
int tokens_find(struct token_search *search, struct bytes text, size_t from, bool complete,
		size_t range[2]);

/* How many of the first bytes after a gap could be the rest of a token or of a private key. */
int tokens_cut_rest(struct token_search *search, struct bytes text, size_t *size);

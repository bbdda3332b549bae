/* Copies, with vector instructions, text that the rules would leave as it is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A copier may write this far beyond the bytes that it reports. */
#define PLAIN_SLACK 64

/*
 * Copies a run of whole, valid characters, none of which a rule could remove or change, and gives
 * its size. It may stop early, but never late.
 */
typedef size_t plain_copier(const uint8_t *in, size_t size, uint8_t *out);

struct plain_path {
	const char *name;
	plain_copier *copy;
};

/* The paths that this processor can run, fastest first, ending with a NULL name. */
const struct plain_path *plain_paths(void);

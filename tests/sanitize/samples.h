/* Seeded random inputs that are dense in what the rules are about. */
#pragma once

#include <stdint.h>

#include "util/buffer.h"

/* A number below `bound`. Any *seed will do. */
size_t sample_below(uint64_t *seed, size_t bound);

/* Replaces the buffer's contents with about `pieces` runs of honest and of hostile text. */
void sample_text(uint64_t *seed, size_t pieces, struct buffer *text);

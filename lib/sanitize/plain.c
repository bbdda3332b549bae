#include "sanitize/plain.h"

#include <stdbool.h>

#include "sanitize/stage.h"

/* Completes a character that the last block checked, and goes on while the bytes are ASCII. */
static size_t copy_last_bytes(const uint8_t *in, size_t size, uint8_t *out, size_t at, bool checked)
{
	for (; checked && at < size && is_continuation(in[at]); at++)
		out[at] = in[at];
	for (; at < size && ((in[at] >= ' ' && in[at] < 0x7F) || in[at] == '\n'); at++)
		out[at] = in[at];
	return at;
}

#if defined(__x86_64__)

#include <immintrin.h>

#define LANE_BITS 1

#define COPIER copy_avx2
#define TARGET __attribute__((target("avx2")))
#define WIDTH 32
#define LANES(lanes) ((uint32_t)_mm256_movemask_epi8((__m256i)(lanes)))
#include "sanitize/plain_vector.h"

#define COPIER copy_sse2
#define TARGET
#define WIDTH 16
#define LANES(lanes) ((uint32_t)_mm_movemask_epi8((__m128i)(lanes)))
#include "sanitize/plain_vector.h"

const struct plain_path *plain_paths(void)
{
	static const struct plain_path paths[] = {
		{ "avx2", copy_avx2 },
		{ "sse2", copy_sse2 },
		{ NULL },
	};

	return __builtin_cpu_supports("avx2") ? paths : paths + 1;
}

#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

#include <arm_neon.h>

/* NEON cannot gather one bit from each lane, but a narrowing shift gathers four. */
#define LANE_BITS 4

#define COPIER copy_neon
#define TARGET
#define WIDTH 16
#define LANES(lanes) vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16((uint16x8_t)(lanes), 4)), 0)
#include "sanitize/plain_vector.h"

const struct plain_path *plain_paths(void)
{
	static const struct plain_path paths[] = { { "neon", copy_neon }, { NULL } };

	return paths;
}

#else

static size_t copy_ascii(const uint8_t *in, size_t size, uint8_t *out)
{
	return copy_last_bytes(in, size, out, 0, false);
}

const struct plain_path *plain_paths(void)
{
	static const struct plain_path paths[] = { { "ascii", copy_ascii }, { NULL } };

	return paths;
}

#endif

/*
 * The body of a copier, included by plain.c once for each instruction set, which it describes with:
 *
 *   COPIER         the function's name, and TARGET its attributes
 *   WIDTH          bytes in a vector
 *   LANES(vector)  an integer with LANE_BITS bits set for each lane that is all ones
 *
 * It uses only comparisons, since SSE2 has no table look-up. Each lane judges the character that
 * starts there, from vectors loaded one to four bytes further on, so nothing is carried from block
 * to block and the first lane that objects is the start of a character.
 */

/* Lanes are signed, so 80..FF order below 00..7F. Each of these gives all ones where it holds. */
#define IS(lanes, byte) ((lanes) == (int8_t)(byte))
#define BELOW(lanes, byte) ((lanes) < (int8_t)(byte))
#define ABOVE(lanes, byte) ((lanes) > (int8_t)(byte))
#define WITHIN(lanes, low, high) (ABOVE(lanes, (low)-1) & BELOW(lanes, (high) + 1))
#define CONTINUES(lanes) BELOW(lanes, 0xC0)
#define PRINTS(lanes) ((ABOVE(lanes, 0x1F) & ~IS(lanes, 0x7F)) | IS(lanes, '\t') | IS(lanes, '\n'))

TARGET static size_t COPIER(const uint8_t *in, size_t size, uint8_t *out)
{
	typedef int8_t vector __attribute__((vector_size(WIDTH), aligned(1), may_alias));
	size_t at = 0;
	bool checked = false; /* whether the last block vouched for continuation bytes at `at` */

	for (; size - at >= WIDTH + 4; at += WIDTH) {
		vector b0 = *(const vector *)(in + at);
		vector prints = PRINTS(b0);
		uint64_t stops = LANES(~prints);

		*(vector *)(out + at) = b0;
		if (!stops) {
			checked = false;
			continue;
		}

		size_t first = at + __builtin_ctzll(stops) / LANE_BITS;

		if (in[first] < 0x80 || (!checked && is_continuation(in[at])))
			return first;

		vector b1 = *(const vector *)(in + at + 1);
		vector b2 = *(const vector *)(in + at + 2);
		vector c1 = CONTINUES(b1);
		vector c2 = CONTINUES(b2);
		vector c3 = CONTINUES(*(const vector *)(in + at + 3));
		vector c4 = CONTINUES(*(const vector *)(in + at + 4));

		/* A character has exactly as many continuation bytes as its first byte says. */
		vector sound = CONTINUES(b0) | (prints & ~c1) |
			       (c1 & ((WITHIN(b0, 0xC2, 0xDF) & ~c2) |
				      (c2 & ((IS(b0 & (int8_t)0xF0, 0xE0) & ~c3) |
					     (IS(b0, 0xF0) & c3 & ~c4)))));
		/* C1 controls, overlong forms and surrogates. Planes 4 to 16 were not sound. */
		vector low = BELOW(b1, 0xA0);
		vector odd = (low & (IS(b0, 0xC2) | IS(b0, 0xE0))) | (~low & IS(b0, 0xED)) |
			     (IS(b0, 0xF0) & BELOW(b1, 0x90));
		/* 1800..183F; FE00..FEFF; 200B, 2028..202F, 2060..207F */
		vector hidden = (IS(b0, 0xE1) & IS(b1, 0xA0)) |
				(IS(b0, 0xEF) & IS(b1 & (int8_t)0xFC, 0xB8)) |
				(IS(b0, 0xE2) &
				 ((IS(b1, 0x80) & (IS(b2, 0x8B) | IS(b2 & (int8_t)0xF8, 0xA8))) |
				  (IS(b1, 0x81) & ABOVE(b2, 0x9F))));

		stops = LANES(~sound | odd | hidden);
		if (stops)
			return at + __builtin_ctzll(stops) / LANE_BITS;
		checked = true;
	}
	return copy_last_bytes(in, size, out, at, checked);
}

#undef COPIER
#undef TARGET
#undef WIDTH
#undef LANES

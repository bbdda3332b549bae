#include "sanitize/decode.h"

static int hex_value(uint8_t byte)
{
	if (is_digit(byte))
		return byte - '0';
	return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10 : -1;
}

static bool is_base64(uint8_t byte)
{
	return is_letter(byte) || is_digit(byte) || byte == '+' || byte == '/' || byte == '-' ||
	       byte == '_' || byte == '=';
}

static bool is_wrapping(struct bytes text, size_t at, bool after_gap)
{
	for (size_t back = 1; back <= WRAPPED_LINE; back++) {
		if (back > at)
			return after_gap;
		if (!is_base64(text.data[at - back]))
			return false;
	}
	return true;
}

int decode_next(struct bytes text, size_t *at, bool after_gap, bool complete)
{
	struct bytes next = bytes_after(text, *at);
	int byte = next.data[0];

	if (byte == '%') {
		int high = next.size > 1 ? hex_value(next.data[1]) : 0;
		int low = next.size > 2 ? hex_value(next.data[2]) : 0;

		if (high >= 0 && low >= 0 && next.size > 2) {
			*at += 3;
			return high << 4 | low;
		}
		if (high >= 0 && low >= 0 && !complete)
			return DECODED_UNFINISHED;
	}
	if (byte == '\n' && is_wrapping(text, *at, after_gap))
		byte = DECODED_NOTHING;
	++*at;
	return byte;
}

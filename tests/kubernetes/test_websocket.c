#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "broker/kubernetes/websocket.h"
#include "harness.h"
#include "util/buffer.h"

#define CHANNELS 4

static struct buffer received[CHANNELS];

static void deliver(int channel, const char *data, size_t size)
{
	ck_assert_int_eq(buffer_append(&received[channel % CHANNELS], data, size), 0);
}

static void forget(void)
{
	for (int i = 0; i < CHANNELS; i++)
		buffer_free(&received[i]);
}

static void add_frame(struct buffer *wire, unsigned char first, const char *payload, size_t size)
{
	int extra = size < 126 ? 0 : size < 65536 ? 2 : 8;
	unsigned char header[10] = { first, extra == 8 ? 127 : extra ? 126 : size };

	for (int i = 0; i < extra; i++)
		header[1 + extra - i] = size >> (8 * i);
	buffer_append(wire, header, 2 + extra);
	buffer_append(wire, payload, size);
}

static struct websocket_reader read_in_pieces(const struct buffer *wire, size_t largest)
{
	struct websocket_reader reader = { deliver };

	for (size_t at = 0, size; at < wire->size; at += size) {
		size = 1 + random() % largest;
		size = MIN(size, wire->size - at);
		websocket_read(&reader, wire->data + at, size);
	}
	return reader;
}

START_TEST(messages_survive_any_fragments_and_pieces)
{
	static const size_t sizes[] = { 1, 2, 125, 126, 127, 65535, 65536, 70000 };
	static char message[70000];
	struct buffer wire = { 0 }, sent[CHANNELS] = { 0 };

	srandom(_i);
	for (int round = 0; round < 12; round++) {
		size_t size = sizes[random() % 8], cut = round % 2 ? size : random() % size;
		int channel = random() % CHANNELS;

		for (size_t i = 0; i < size; i++)
			message[i] = (char)(i ? random() : channel);
		buffer_append(&sent[channel], message + 1, size - 1);
		add_frame(&wire, OPCODE_BINARY | (cut == size ? 0x80 : 0), message, cut);
		add_frame(&wire, 0x80 | OPCODE_PING, "ping", 4);
		if (cut < size)
			add_frame(&wire, 0x80 | OPCODE_MORE, message + cut, size - cut);
	}

	struct websocket_reader reader = read_in_pieces(&wire, _i % 2 ? 7 : 100000);

	ck_assert(!reader.closed && reader.pinged && reader.ping_size == 4);
	ck_assert_mem_eq(reader.ping, "ping", 4);
	for (int i = 0; i < CHANNELS; i++) {
		ck_assert_uint_eq(received[i].size, sent[i].size);
		ck_assert(!memcmp(buffer_text(&received[i]), buffer_text(&sent[i]), sent[i].size));
		buffer_free(&sent[i]);
	}
	buffer_free(&wire);
}

/* A close, a text frame, a masked frame, a reserved bit and a ping that is too long. */
static const char *const endings[] = { "\x88\x02\x03\xe8", "\x81\x02\x01x", "\x82\x82\x01x",
				       "\xc2\x02\x01x", "\x89\x7e\x01\x01" };

START_TEST(nothing_is_read_after_a_close_or_a_fault)
{
	struct websocket_reader reader = { deliver };

	websocket_read(&reader, "\x82\x02\x01y", 4);
	websocket_read(&reader, endings[_i], 4);
	websocket_read(&reader, "\x82\x02\x01z", 4);
	ck_assert(reader.closed);
	ck_assert_str_eq(buffer_text(&received[CHANNEL_STDOUT]), "y");
}

/* The first is the example in section 5.7 of RFC 6455, as a pong. */
START_TEST(frames_are_masked)
{
	unsigned char frame[WEBSOCKET_HEADER_MAX + 300] = "........Hello";
	unsigned char *payload = frame + WEBSOCKET_HEADER_MAX;
	uint32_t mask;

	memcpy(&mask, "\x37\xfa\x21\x3d", sizeof(mask));
	ck_assert_uint_eq(websocket_wrap(payload, 5, OPCODE_PONG, mask), 6);
	ck_assert_mem_eq(payload - 6, "\x8a\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", 11);
	ck_assert_uint_eq(websocket_wrap(payload, 300, OPCODE_BINARY, mask), 8);
	ck_assert_mem_eq(frame, "\x82\xfe\x01\x2c\x37\xfa\x21\x3dHello", 13);
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("websocket");
	TCase *cases = tcase_create("frames");

	tcase_set_timeout(cases, slow(60));
	tcase_add_checked_fixture(cases, NULL, forget);
	tcase_add_loop_test(cases, messages_survive_any_fragments_and_pieces, 0, 8);
	tcase_add_loop_test(cases, nothing_is_read_after_a_close_or_a_fault, 0, 5);
	tcase_add_test(cases, frames_are_masked);
	suite_add_tcase(suite, cases);
	return suite;
}

/* What may be sent to an approved name. Every stream is tried whole, and a byte at a time. */
#include "launcher/network/inspector.h"

#include <sys/param.h>

#include "harness.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/strings.h"

#define GET "GET / HTTP/1.1\r\n"
#define HOST "Host: a.test\r\n"
#define OTHER GET "Host: b.test\r\n\r\n"
#define CHUNKED GET HOST "Transfer-Encoding: chunked\r\n\r\n"

/* A hello up to its extensions, and a server name extension of 15 bytes. */
#define HELLO(record, message)                                                                     \
	"\x16\3\1\0" record "\1\0\0" message "\3\3"                                                \
	"0123456789abcdef0123456789abcdef\0\0\2\x13\1\1\0"
#define NAME(six_bytes) "\0\0\0\13\0\11\0\0\6" six_bytes
#define ONE_NAME(six_bytes) HELLO("\x3e", "\x3a") "\0\17" NAME(six_bytes)

#define STREAM(text) text, sizeof(text) - 1

static const struct {
	const char *data;
	size_t size;
	const char *refusal;
} streams[] = {
	{ STREAM(GET HOST "\r\n" GET "host:\tA.TEST.:8080 \r\n\r\n") },
	{ STREAM("GET / HTTP/1.0\n\n") },
	{ STREAM("GET http://a.test:80/x HTTP/1.1\r\n" HOST "\r\n") },
	{ STREAM("GET /?to=http://b.test/ HTTP/1.1\r\n" HOST "\r\n") },
	{ STREAM("OPTIONS * HTTP/1.1\r\n" HOST "\r\n") },
	{ STREAM(GET HOST "Content-Length: 32\r\n\r\n" OTHER "\r\n" GET HOST "\r\n") },
	{ STREAM(CHUNKED "20;x=y\r\n" OTHER "\r\n0\r\nSum: 1\r\n\r\n" GET HOST "\r\n") },
	{ STREAM(GET HOST "Upgrade: websocket\r\n\r\n\x81\x85mask\n\0\1") },
	{ STREAM("SSH-2.0-x\r\nHost: b.test\r\n") },
	{ STREAM("GET user:1\r\n") },
	{ STREAM("\x16\0\0\0\3select 1") },
	{ STREAM(ONE_NAME("A.test") "\x17\3\3") },
	{ STREAM(HELLO("\x2d", "\x29")) },

	{ STREAM(OTHER), "host b.test" },
	{ STREAM("\r\n \r\nget\t/  http/1.1 \nHost: b.test\n\n"), "host b.test" },
	{ STREAM(GET HOST "Host: b.test\r\n\r\n"), "host b.test" },
	{ STREAM(GET "Host: a.test.b.test\r\n\r\n"), "host a.test.b.test" },
	{ STREAM(GET "Host: a.test:80@b.test\r\n\r\n"), "host" },
	{ STREAM(GET "Host:\r\n\r\n"), "host" },
	{ STREAM(GET HOST "Content-Length: 2\r\n\r\nab" OTHER), "host b.test" },
	{ STREAM(CHUNKED "1\r\na\r\n0\r\n\r\n" OTHER), "host b.test" },
	{ STREAM(CHUNKED "0\r\nHost: b.test\r\n\r\n"), "host b.test" },
	{ STREAM("GET http://a.test@b.test/ HTTP/1.1\r\n" HOST "\r\n"), "host a.test@b.test" },
	{ STREAM("GET http://b.test/\r\n"), "host b.test" },
	{ STREAM("GET /\r\nHost: b.test\r\n\r\n"), "host b.test" },
	{ STREAM("GET http://b.test/ HTTP/1.0"), "host b.test" },
	{ STREAM("CONNECT b.test:443 HTTP/1.1\r\n" HOST "\r\n"), "host b.test" },
	{ STREAM("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), "HTTP/2" },
	{ STREAM(GET "Host : b.test\r\n\r\n"), "malformed" },
	{ STREAM(GET HOST " b.test\r\n\r\n"), "malformed" },
	{ STREAM(GET "X: y\rHost: b.test\r\n\r\n"), "malformed" },
	{ STREAM(GET "Host: a.test\0b.test\r\n\r\n"), "malformed" },
	{ STREAM(GET HOST "\r\njunk\r\n" OTHER), "malformed" },
	{ STREAM(GET HOST "Content-Length: 1\r\nContent-Length: 99\r\n\r\n"), "malformed" },
	{ STREAM(GET HOST "Content-Length: +99\r\n\r\n"), "malformed" },
	{ STREAM(GET HOST "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n"), "malformed" },
	{ STREAM("GET / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), "malformed" },
	{ STREAM(CHUNKED "0x20\r\n"), "malformed" },
	{ STREAM(CHUNKED "1\r\nab\r\n"), "malformed" },
	{ STREAM(ONE_NAME("b.test")), "server name b.test" },
	{ STREAM(ONE_NAME("a.tes\0")), "server name" },
	{ STREAM(HELLO("\x4d", "\x49") "\0\36" NAME("a.test") NAME("b.test")),
	  "server name b.test" },
	{ STREAM(HELLO("\x3e", "\x3a") "\0\0" NAME("b.test")), "malformed" },
	{ STREAM("\x15\3\1\0\2\1\x5a" ONE_NAME("b.test")), "malformed" },
	{ STREAM(HELLO("\x3e", "\x3b") "\0\17" NAME("b.test")), "unfinished" },
};

static void expect(const char *data, size_t size, size_t step, const char *refusal)
{
	struct inspector inspector = { "a.test" };
	int status = 0;

	for (size_t at = 0; at < size && status == 0; at += step)
		status = inspector_take(&inspector, data + at, MIN(step, size - at));
	if (status == 0)
		status = inspector_end(&inspector);
	if (refusal)
		ck_assert_msg(status < 0 && strstr(sbx_last_error(), refusal), "%s",
			      status ? sbx_last_error() : "it passed");
	else
		ck_assert_msg(status == 0 && !inspector.held, "%s", sbx_last_error());
	inspector_free(&inspector);
}

START_TEST(stream_is_judged_however_it_is_cut)
{
	expect(streams[_i].data, streams[_i].size, streams[_i].size, streams[_i].refusal);
	expect(streams[_i].data, streams[_i].size, 1, streams[_i].refusal);
}

static const char *const long_starts[][2] = {
	{ "GET /", "more than" },
	{ GET "Cookie: ", "more than" },
	{ "\x16\3\1\xff\xff\1\1\1\1", "more than" },
	{ "{\"some\": \"", NULL },
};

START_TEST(only_what_is_inspected_has_a_limit)
{
	static char data[2 * INSPECTED_MAX];

	memset(data, 'x', sizeof(data));
	memcpy(data, long_starts[_i][0], strlen(long_starts[_i][0]));
	expect(data, sizeof(data), 1000, long_starts[_i][1]);
}

START_TEST(unchecked_name_is_held_back)
{
	struct inspector http = { "a.test" }, tls = { "a.test" };
	const char hello[] = ONE_NAME("b.test");

	ck_assert_int_eq(inspector_take(&http, STREAM(GET "Host: b.test")), 0);
	ck_assert_uint_eq(http.held, strlen("Host: b.test"));
	ck_assert_int_eq(inspector_take(&tls, hello, 60), 0);
	ck_assert_uint_eq(tls.held, 60 - TLS_SNIFF_SIZE);
	inspector_free(&http);
	inspector_free(&tls);
}

Suite *test_suite(void)
{
	Suite *suite = suite_create("inspector");
	TCase *all = tcase_create("all");

	tcase_add_loop_test(all, stream_is_judged_however_it_is_cut, 0, ARRAY_SIZE(streams));
	tcase_add_loop_test(all, only_what_is_inspected_has_a_limit, 0, ARRAY_SIZE(long_starts));
	tcase_add_test(all, unchecked_name_is_held_back);
	suite_add_tcase(suite, all);
	return suite;
}

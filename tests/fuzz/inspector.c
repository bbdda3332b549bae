/* The input is what a program sends to a.test: a TLS hello, HTTP requests, or anything else. */
#include "launcher/network/inspector.h"

#include <stdlib.h>
#include <sys/param.h>

#include "fuzz.h"

/* Gives the number of bytes that may be passed on, or the refusal. */
static ssize_t judge(const char *data, size_t size, size_t step)
{
	struct inspector inspector = { "a.test" };
	size_t passed = 0;
	int status = 0;

	for (size_t at = 0; at < size && status == 0;) {
		size_t part = MIN(step, size - at);

		status = inspector_take(&inspector, part <= inspector.unseen ? NULL : data + at,
					part);
		at += part;
		/* What has been passed on cannot be held back again. */
		if (status == 0 && (inspector.held > at - passed || inspector.held > INSPECTED_MAX))
			abort();
		passed = at - inspector.held;
	}
	if (status == 0)
		status = inspector_end(&inspector);
	inspector_free(&inspector);
	return status < 0 ? status : (ssize_t)(size - inspector.held);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	ssize_t whole = judge(text, size, size);

	if (judge(text, size, 1) != whole || judge(text, size, 2 + size % 13) != whole)
		abort();
	return 0;
}

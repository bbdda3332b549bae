/* The input is a schema, a line break, and a text to check against it. */
#include <errno.h>
#include <sandbox/schema.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "util/buffer.h"

static int checked(int status)
{
	if (status != 0 && status != -EINVAL && status != -EBADMSG)
		abort();
	for (const char *at = sbx_last_error(); status && *at; at++)
		if (*at < ' ' || *at > '~')
			abort();
	return status;
}

static int verdict(const char *source, size_t source_size, const char *text, size_t size)
{
	sbx_schema_t *schema = NULL;
	int status = checked(sbx_schema_new(source, source_size, &schema));

	if (status == 0)
		status = checked(sbx_schema_check(schema, text, size));
	sbx_schema_free(schema);
	return status;
}

/* Under `not`, the same schema is applied as a trial, and must give the opposite verdict. */
static int negated_verdict(const char *source, size_t source_size, const char *text, size_t size)
{
	auto_buffer struct buffer negated = { 0 };

	buffer_printf(&negated, "{\"not\": {\"$id\": \"unnamed:/?inner\", %.*s}",
		      (int)source_size - 1, source + 1);
	return verdict(negated.data, negated.size, text, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *source = (const char *)data;
	const char *text = memchr(source, '\n', size);

	if (!text)
		return 0;

	size_t source_size = text - source, text_size = size - source_size;
	int plain = checked(sbx_schema_check(NULL, text, text_size));
	int status = verdict(source, source_size, text, text_size);

	if (plain == -EINVAL || (plain != 0 && status == 0))
		abort();
	if (plain == 0 && status != -EINVAL && source[0] == '{' &&
	    negated_verdict(source, source_size, text, text_size) == status)
		abort();
	return 0;
}

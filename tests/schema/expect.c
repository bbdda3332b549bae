#include "expect.h"

#include <stdbool.h>
#include <string.h>

int verdict_of(const char *schema, const char *text)
{
	sbx_schema_t *compiled = NULL;
	int status = schema ? sbx_schema_new(schema, strlen(schema), &compiled) : 0;

	if (status == 0)
		status = sbx_schema_check(compiled, text, strlen(text));
	sbx_schema_free(compiled);
	for (const char *at = sbx_last_error(); status && *at; at++)
		if (*at < ' ' || *at > '~')
			ck_abort_msg("byte %#x in a message", *at);
	return status;
}

void expect(const char *schema, const char *text, enum verdict verdict, const char *message)
{
	int status = verdict_of(schema, text);

	ck_assert_msg(status == verdict && (!message || strstr(sbx_last_error(), message)),
		      "%.300s on %.300s gave %d, not %d: %s", schema ? schema : "no schema", text,
		      status, verdict, status ? sbx_last_error() : "");
}

void repeat(struct buffer *buffer, const char *format, int count)
{
	bool numbered = strchr(format, '%');

	for (int i = 0; i < count; i++)
		if (numbered ? buffer_printf(buffer, format, i, i + 1)
			     : buffer_append(buffer, format, strlen(format)))
			ck_abort_msg("%s", sbx_last_error());
}

char *repeated(const char *before, const char *format, int count, const char *after)
{
	struct buffer buffer = { 0 };

	ck_assert_int_eq(buffer_printf(&buffer, "%s", before), 0);
	repeat(&buffer, format, count);
	ck_assert_int_eq(buffer_printf(&buffer, "%s", after), 0);
	return buffer.data;
}

TCase *new_case(Suite **suite, const char *name)
{
	TCase *tcase = tcase_create(name);

	*suite = suite_create("schema");
	tcase_set_timeout(tcase, slow(60));
	suite_add_tcase(*suite, tcase);
	return tcase;
}

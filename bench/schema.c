/* What checking costs beside jansson's own parse, and whether it is linear in the text. */
#include <jansson.h>
#include <math.h>
#include <sandbox/schema.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/buffer.h"
#include "util/cleanup.h"

#define ROUNDS 5

static const char schema_text[] =
	"{\"type\": \"array\", \"uniqueItems\": true, \"items\": {\"$ref\": \"#/$defs/row\"},"
	" \"$defs\": {\"row\": {\"type\": \"object\", \"additionalProperties\": false,"
	"  \"required\": [\"id\", \"mail\", \"state\"], \"properties\": {"
	"   \"id\": {\"type\": \"integer\", \"minimum\": 0},"
	"   \"mail\": {\"type\": \"string\", \"pattern\": \"^[^@]+@[a-z.]+$\"},"
	"   \"state\": {\"enum\": [\"new\", \"open\", \"closed\"]},"
	"   \"score\": {\"anyOf\": [{\"type\": \"null\"}, {\"type\": \"number\"}]},"
	"   \"tags\": {\"type\": \"array\", \"items\": {\"maxLength\": 20}}}}}}";

static void must(int status)
{
	if (status < 0) {
		fprintf(stderr, "%s\n", sbx_last_error());
		exit(1);
	}
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void make_records(struct buffer *text, size_t size)
{
	for (int i = 0; text->size < size; i++)
		must(buffer_printf(text,
				   "%c{\"id\": %d, \"mail\": \"user%d@example.test\", \"state\": "
				   "\"open\", \"score\": %d.5, \"tags\": [\"red\", \"green\"]}",
				   i ? ',' : '[', i, i, i % 100));
	must(buffer_append(text, "]", 1));
}

static void measure(const sbx_schema_t *schema, size_t mebibytes)
{
	auto_buffer struct buffer text = { 0 };
	double parse = INFINITY, check = INFINITY;

	make_records(&text, mebibytes << 20);
	for (int round = 0; round < ROUNDS; round++) {
		double start = cpu_seconds();

		json_decref(json_loadb(text.data, text.size, 0, NULL));

		double middle = cpu_seconds();

		must(sbx_schema_check(schema, text.data, text.size));
		check = fmin(check, cpu_seconds() - middle);
		parse = fmin(parse, middle - start);
	}
	printf("%2zu MiB of records: %5.1f ns a byte, %.2f x jansson's parse alone\n", mebibytes,
	       check * 1e9 / text.size, check / parse);
}

int main(void)
{
	static const size_t mebibytes[] = { 2, 8, 32 };
	sbx_schema_t *schema;

	must(sbx_schema_new(schema_text, strlen(schema_text), &schema));
	for (size_t i = 0; i < ARRAY_SIZE(mebibytes); i++)
		measure(schema, mebibytes[i]);
	sbx_schema_free(schema);
	return 0;
}

#include "broker/kubernetes/yaml.h"

#include <dlfcn.h>
#include <yaml.h>

#include "util/cleanup.h"
#include "util/error.h"
#include "util/io.h"
#include "util/strings.h"

#define FILE_MAX (16 * 1024 * 1024)
#define DEPTH_MAX 64

#define YAML_FUNCTIONS(X)                                                                          \
	X(event_delete)                                                                            \
	X(parser_delete)                                                                           \
	X(parser_initialize)                                                                       \
	X(parser_parse)                                                                            \
	X(parser_set_input_string)

#define MEMBER(name) __typeof__(yaml_##name) *(name);
#define FIND(name) found = found && (yaml.name = dlsym(library, "yaml_" #name));

static struct {
	YAML_FUNCTIONS(MEMBER)
} yaml;

struct reader {
	yaml_parser_t parser;
	json_t *anchors; /* an alias shares its anchor's value, so it costs no memory */
};

static int load_library(void)
{
	void *library = dlopen("libyaml-0.so.2", RTLD_LAZY);
	bool found = library;

	YAML_FUNCTIONS(FIND)
	if (!found)
		return fail_with(
			ELIBACC,
			"reading it needs libyaml; install that (libyaml-0-2 on Debian and "
			"Ubuntu): %s",
			dlerror());
	return 0;
}

static int read_value(struct reader *reader, int depth, json_t **value);

static int read_sequence(struct reader *reader, int depth, json_t *array)
{
	for (;;) {
		json_t *item = NULL;

		TRY(read_value(reader, depth, &item));
		if (!item)
			return 0;
		if (json_array_append_new(array, item) < 0)
			return fail_memory();
	}
}

static void merge(json_t *object, json_t *others)
{
	json_object_update_missing(object, others);
	for (size_t i = 0; i < json_array_size(others); i++)
		json_object_update_missing(object, json_array_get(others, i));
}

static int read_mapping(struct reader *reader, int depth, json_t *object)
{
	for (;;) {
		json_auto_t *key = NULL, *value = NULL;

		TRY(read_value(reader, depth, &key));
		if (!key)
			return 0;
		TRY(read_value(reader, depth, &value));
		if (!json_is_string(key))
			return fail_with(EINVAL, "line %zu: a key is not text",
					 reader->parser.mark.line + 1);
		if (equal(json_string_value(key), "<<"))
			merge(object, value);
		else if (json_object_set(object, json_string_value(key), value) < 0)
			return fail_memory();
	}
}

static json_t *scalar_of(const yaml_event_t *event)
{
	const char *text = (const char *)event->data.scalar.value;
	bool null = !*text || equal(text, "~") || strcasecmp(text, "null") == 0;

	return null && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? json_null()
									   : json_string(text);
}

static void free_event(yaml_event_t *event)
{
	yaml.event_delete(event);
}

/* Leaves `value` alone at the end of a collection or of the file. */
static int read_value(struct reader *reader, int depth, json_t **value)
{
	__attribute__((cleanup(free_event))) yaml_event_t event = { 0 };
	const yaml_parser_t *parser = &reader->parser;
	const yaml_char_t *anchor = NULL;
	json_auto_t *made = NULL;

	if (depth > DEPTH_MAX)
		return fail_with(EINVAL, "it nests deeper than the limit of %d", DEPTH_MAX);
	if (!yaml.parser_parse(&reader->parser, &event))
		return parser->error == YAML_READER_ERROR
			       ? fail_with(EINVAL, "byte %zu: %s; save it as UTF-8",
					   parser->problem_offset, parser->problem)
			       : fail_with(EINVAL, "line %zu: %s", parser->problem_mark.line + 1,
					   parser->problem ? parser->problem : "out of memory");
	switch (event.type) {
	case YAML_STREAM_START_EVENT:
	case YAML_DOCUMENT_START_EVENT:
		return read_value(reader, depth, value);
	case YAML_ALIAS_EVENT:
		made = json_incref(
			json_object_get(reader->anchors, (char *)event.data.alias.anchor));
		if (!made)
			return fail_with(EINVAL, "line %zu: an alias has no anchor before it",
					 event.start_mark.line + 1);
		break;
	case YAML_SCALAR_EVENT:
		anchor = event.data.scalar.anchor;
		made = scalar_of(&event);
		break;
	case YAML_SEQUENCE_START_EVENT:
		anchor = event.data.sequence_start.anchor;
		TRY(read_sequence(reader, depth + 1, made = json_array()));
		break;
	case YAML_MAPPING_START_EVENT:
		anchor = event.data.mapping_start.anchor;
		TRY(read_mapping(reader, depth + 1, made = json_object()));
		break;
	default:
		return 0;
	}
	if (!made || (anchor && json_object_set(reader->anchors, (const char *)anchor, made) < 0))
		return fail_memory();
	*value = take_pointer(made);
	return 0;
}

int yaml_read(const char *path, json_t **document)
{
	auto_buffer struct buffer text = { 0 };
	json_auto_t *anchors = json_object();
	struct reader reader = { .anchors = anchors };

	TRY(read_file(path, FILE_MAX, &text));
	TRY(load_library());
	if (!yaml.parser_initialize(&reader.parser))
		return fail_memory();
	yaml.parser_set_input_string(&reader.parser, (const yaml_char_t *)buffer_text(&text),
				     text.size);
	*document = NULL;

	int status = read_value(&reader, 0, document);

	yaml.parser_delete(&reader.parser);
	return status;
}

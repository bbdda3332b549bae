#include "sanitize/name.h"

#include <string.h>

#include "sanitize/filter.h"
#include "sanitize/text.h"
#include "util/cleanup.h"
#include "util/error.h"

#define LONGEST_EXTENSION 16

int name_append_part(struct buffer *name, struct bytes part, const char *suffix)
{
	const uint8_t *dot = memrchr(part.data + 1, '.', part.size - 1);
	size_t extension = dot ? part.data + part.size - dot : 0;

	if (extension > LONGEST_EXTENSION)
		extension = 0;

	struct bytes stem = bytes_first(part, part.size - extension);

	TRY(buffer_append(name, stem.data,
			  text_cut(stem, LONGEST_PART - extension - strlen(suffix))));
	TRY(buffer_append(name, suffix, strlen(suffix)));
	return buffer_append(name, stem.data + stem.size, extension);
}

static int add_part(struct buffer *name, const char *text)
{
	auto_buffer struct buffer part = { 0 };

	/* Again, since a variation selector at the start had only the slash for its base. */
	TRY(text_clean_all((struct bytes){ (const uint8_t *)text, strlen(text) }, NULL, &part));
	if (!part.size || strcmp(buffer_text(&part), ".") == 0)
		return 0;
	if (strcmp(part.data, "..") == 0)
		memset(part.data, '_', part.size);
	/* These would make it an option or a home folder. */
	if (part.data[0] == '-' || part.data[0] == '~')
		part.data[0] = '_';
	/* A backslash separates folders on Windows and in some archive tools. */
	for (char *at = part.data; (at = strpbrk(at, "\t\n\\"));)
		*at = '_';
	TRY(buffer_append(name, "/", name->size != 0));
	return name_append_part(name, bytes_of(&part), "");
}

/* Gives up the deepest folders, since the last part says most about the file. */
static void shorten(struct buffer *name)
{
	if (name->size <= LONGEST_NAME)
		return;

	const char *last = strrchr(name->data, '/');
	size_t last_size = strlen(last);
	char *end = memrchr(name->data, '/', LONGEST_NAME - last_size + 1);

	memmove(end, last, last_size + 1);
}

int sbx_sanitize_name(const sbx_sanitizer_t *sanitizer, const char *path, char **name)
{
	auto_buffer struct buffer clean = { 0 };
	auto_buffer struct buffer safe = { 0 };

	if (!path || !name)
		return fail_with(EINVAL, "sbx_sanitize_name: an argument is NULL");
	/* Whole, because a secret may have slashes in it. */
	TRY(filter_all(sanitizer, NULL, (struct bytes){ (const uint8_t *)path, strlen(path) },
		       &clean));
	for (char *rest = clean.data; rest;)
		TRY(add_part(&safe, strsep(&rest, "/")));
	if (!safe.size)
		TRY(buffer_append(&safe, "_", 1));
	shorten(&safe);
	*name = take_pointer(safe.data);
	return 0;
}

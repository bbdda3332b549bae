/*
 * The set is a tree of JSON objects, one for each folder, in which a file is `true`. Keys that
 * start with a slash, as no part can, record the last number given to a part, so that many clashes
 * with one name do not each count up from 2.
 */
#include "sanitize/name_set.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "sanitize/name.h"
#include "util/cleanup.h"
#include "util/error.h"

static int put(json_t *folder, const char *key, json_t *value)
{
	return json_object_set_new_nocheck(folder, key, value) ? fail_memory() : 0;
}

/* Appends to `name` the first spelling of `part` that is free, or that is a folder as wanted. */
static int claim_part(json_t **folder, struct bytes part, bool is_folder, struct buffer *name)
{
	char counter[LONGEST_PART + 3];
	size_t start = name->size;
	json_t *entry;

	snprintf(counter, sizeof(counter), "/%c%.*s", is_folder ? 'd' : 'f', (int)part.size,
		 part.data);

	json_int_t number = json_integer_value(json_object_get(*folder, counter));

	for (number = number ? number : 1;; number++) {
		char suffix[24] = "";

		if (number > 1)
			snprintf(suffix, sizeof(suffix), "~%" JSON_INTEGER_FORMAT, number);
		name->size = start;
		TRY(name_append_part(name, part, suffix));
		entry = json_object_get(*folder, name->data + start);
		if (!entry || (is_folder && json_is_object(entry)))
			break;
	}
	if (number > 1)
		TRY(put(*folder, counter, json_integer(number)));
	if (!entry) {
		entry = is_folder ? json_object() : json_true();
		TRY(put(*folder, name->data + start, entry));
	}
	*folder = entry;
	return buffer_append(name, "/", is_folder);
}

static int claim_path(json_t *folder, const char *path, struct buffer *name)
{
	name->size = 0;
	for (;;) {
		size_t size = strcspn(path, "/");

		if (!size)
			return fail_with(EINVAL, "a file's name has an empty part");
		TRY(claim_part(&folder, (struct bytes){ (const uint8_t *)path, size }, path[size],
			       name));
		if (!path[size])
			return 0;
		path += size + 1;
	}
}

int name_set_claim(struct name_set *set, const char *name, char **unique)
{
	auto_buffer struct buffer claimed = { 0 };
	const char *last = strrchr(name, '/');

	if (!set->entries)
		set->entries = json_object();
	if (!set->entries)
		return fail_memory();
	TRY(claim_path(set->entries, name, &claimed));
	/* The numbers made it too long: give up its folders. */
	if (claimed.size > LONGEST_NAME && last)
		TRY(claim_path(set->entries, last + 1, &claimed));
	*unique = take_pointer(claimed.data);
	return 0;
}

void name_set_free(struct name_set *set)
{
	json_decref(set->entries);
	set->entries = NULL;
}

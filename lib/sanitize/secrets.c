#include "sanitize/secrets.h"

#include <string.h>

#include "sanitize/forms.h"
#include "sanitize/text.h"
#include "util/cleanup.h"
#include "util/error.h"

int secrets_check(const char *value)
{
	auto_buffer struct buffer cleaned = { 0 };
	uint64_t removed[REMOVED_KINDS] = { 0 };

	TRY(text_clean_all((struct bytes){ (const uint8_t *)value, strlen(value) }, removed,
			   &cleaned));
	if (removed[SBX_REMOVED_INVALID])
		return fail_with(EINVAL, "the value is not UTF-8; give it in the form that "
					 "would be printed, such as base64 or hex");
	if (!forms_trim(bytes_of(&cleaned)).size)
		return fail_with(EINVAL, "the value is empty or blank; check that the "
					 "variable or file it came from is set");
	return 0;
}

/* Steps through a list of strings that each have a NUL after them. Start from a NULL item. */
static bool next_item(const struct buffer *list, struct bytes *item)
{
	size_t at = item->data ? (const char *)item->data - list->data + item->size + 1 : 0;

	if (at >= list->size)
		return false;
	*item = (struct bytes){ (const uint8_t *)list->data + at, strlen(list->data + at) };
	return true;
}

static int compile(struct secrets *secrets, const struct buffer *values, bool tokens)
{
	for (struct bytes value = { 0 }; next_item(values, &value);)
		TRY(forms_of_secret((const char *)value.data, &secrets->forms));
	for (struct bytes form = { 0 }; next_item(&secrets->forms, &form);) {
		TRY(automaton_add(&secrets->automaton, form));
		if (form.size > secrets->longest)
			secrets->longest = form.size;
	}
	TRY(automaton_link(&secrets->automaton));
	return tokens ? tokens_compile(&secrets->tokens) : 0;
}

int secrets_compile(const struct buffer *values, bool tokens, struct secrets **secrets)
{
	struct secrets *made = calloc(1, sizeof(*made));

	if (!made)
		return fail_memory();
	atomic_init(&made->references, 1);

	int status = compile(made, values, tokens);

	if (status < 0)
		secrets_unref(made);
	else
		*secrets = made;
	return status;
}

struct secrets *secrets_ref(struct secrets *secrets)
{
	atomic_fetch_add(&secrets->references, 1);
	return secrets;
}

void secrets_unref(struct secrets *secrets)
{
	if (!secrets || atomic_fetch_sub(&secrets->references, 1) > 1)
		return;
	buffer_free(&secrets->forms);
	buffer_free(&secrets->automaton.states);
	tokens_free(secrets->tokens);
	free(secrets);
}

size_t secrets_cut_rest(const struct secrets *secrets, struct bytes text, bool cut)
{
	size_t longest = 0;

	if (!text.size)
		return 0;
	for (struct bytes form = { 0 }; next_item(&secrets->forms, &form);) {
		for (size_t lost = 1; lost < form.size; lost++) {
			size_t rest = form.size - lost;
			size_t size = cut && text.size < rest ? text.size : rest;

			if (size > longest && size <= text.size &&
			    form.data[lost] == text.data[0] &&
			    memcmp(form.data + lost, text.data, size) == 0)
				longest = size;
		}
	}
	return longest;
}

#include "sanitize/automaton.h"

#include "util/cleanup.h"
#include "util/error.h"

static uint32_t state_count(const struct automaton *automaton)
{
	return automaton->states.size / sizeof(struct automaton_state);
}

static int add_child(struct automaton *automaton, uint32_t parent, uint8_t byte)
{
	uint32_t index = state_count(automaton);
	const struct automaton_state *before = automaton_state(automaton, parent);
	/* Until the states are linked, `open` is the size of the prefix. */
	struct automaton_state state = { .sibling = before->child,
					 .open = before->open + 1,
					 .byte = byte };

	TRY(buffer_append(&automaton->states, &state, sizeof(state)));
	automaton_state(automaton, parent)->child = index;
	if (!parent)
		automaton->first[byte] = index;
	return 0;
}

int automaton_add(struct automaton *automaton, struct bytes pattern)
{
	static const struct automaton_state root;
	uint32_t state = 0;

	if (!automaton->states.size)
		TRY(buffer_append(&automaton->states, &root, sizeof(root)));
	for (size_t i = 0; i < pattern.size; i++) {
		if (!automaton_child(automaton, state, pattern.data[i]))
			TRY(add_child(automaton, state, pattern.data[i]));
		state = automaton_child(automaton, state, pattern.data[i]);
	}
	automaton_state(automaton, state)->matched = pattern.size;
	return 0;
}

static void link_child(struct automaton *automaton, uint32_t parent, struct automaton_state *child)
{
	if (parent)
		child->fallback = automaton_step(
			automaton, automaton_state(automaton, parent)->fallback, child->byte);

	const struct automaton_state *fallback = automaton_state(automaton, child->fallback);

	if (!child->matched)
		child->matched = fallback->matched;
	if (!child->child)
		child->open = fallback->open;
}

/* Breadth first, since a state takes values from its fallback, which is shorter. */
int automaton_link(struct automaton *automaton)
{
	if (!state_count(automaton))
		return 0;

	auto_free uint32_t *queue = calloc(state_count(automaton), sizeof(*queue));
	size_t queued = 1;

	if (!queue)
		return fail_memory();
	for (size_t i = 0; i < queued; i++) {
		uint32_t child = automaton_state(automaton, queue[i])->child;

		for (; child; child = automaton_state(automaton, child)->sibling) {
			link_child(automaton, queue[i], automaton_state(automaton, child));
			queue[queued++] = child;
		}
	}
	return 0;
}

/* An Aho-Corasick automaton: finds any number of patterns in one pass. Read-only once linked. */
#pragma once

#include "sanitize/stage.h"

/* Stands for a prefix of some pattern. States are named by index, and 0 is the empty prefix. */
struct automaton_state {
	uint32_t child;	   /* the first state that is one byte longer */
	uint32_t sibling;  /* the next state with the same parent */
	uint32_t fallback; /* the longest proper suffix that is a state */
	uint32_t matched;  /* the size of the longest pattern that ends here */
	uint32_t open;	   /* the size of the longest suffix that more bytes could make a pattern */
	uint8_t byte;
};

/* All zeroes has no patterns. */
struct automaton {
	uint32_t first[256]; /* the children of state 0 */
	struct buffer states;
};

int automaton_add(struct automaton *automaton, struct bytes pattern);

/* Call once, after the last pattern is added. */
int automaton_link(struct automaton *automaton);

static inline struct automaton_state *automaton_state(const struct automaton *automaton,
						      uint32_t index)
{
	return (struct automaton_state *)automaton->states.data + index;
}

static inline uint32_t automaton_child(const struct automaton *automaton, uint32_t state,
				       uint8_t byte)
{
	if (!state)
		return automaton->first[byte];

	uint32_t child = automaton_state(automaton, state)->child;

	while (child && automaton_state(automaton, child)->byte != byte)
		child = automaton_state(automaton, child)->sibling;
	return child;
}

static inline uint32_t automaton_step(const struct automaton *automaton, uint32_t state,
				      uint8_t byte)
{
	for (;; state = automaton_state(automaton, state)->fallback) {
		uint32_t child = automaton_child(automaton, state, byte);

		if (child || !state)
			return child;
	}
}

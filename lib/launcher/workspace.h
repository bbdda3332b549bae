/* A sandbox's files, seen from outside: code and inputs on the way in, generated files out. */
#pragma once

#include "launcher/view/view.h"

/* A file as it was before the run. */
struct known_file {
	char *name;
	uint64_t size, fingerprint;
};

struct workspace {
	int work; /* -1 if a host folder is shown in its place */
	int code;
	int report; /* the FIFO on which the interpreter names an uncaught exception */
	int script, input;
	uint64_t input_left;
	struct known_file *known;
	size_t known_count;
};

#define WORKSPACE_NONE                                                                             \
	{                                                                                          \
		.work = -1, .code = -1, .report = -1, .script = -1, .input = -1                    \
	}

/* These are for before the program starts, while nothing else can touch the scratch space. */
int workspace_open(struct workspace *space, int scratch, enum language_id language);
int workspace_add_code(struct workspace *space, const char *data, size_t size);
int workspace_begin_input(struct workspace *space, const char *name, uint64_t size,
			  bool executable);
int workspace_add_input(struct workspace *space, const char *data, size_t size);
int workspace_complete(struct workspace *space);

/* Writes the exception's name, or "", to EXCEPTION_NAME_MAX + 1 bytes. It is untrusted. */
void workspace_read_report(struct workspace *space, char *name);

/* Whether an open file still holds what it did before the run. */
bool workspace_is_unchanged(const struct workspace *space, const char *name, int fd, uint64_t size);

/* Sends the generated files, once no process is left to change them. Gives how many it left out. */
uint64_t workspace_harvest(const struct workspace *space, const struct view *view,
			   const struct policy *policy, uint32_t job);

void workspace_free(struct workspace *space);

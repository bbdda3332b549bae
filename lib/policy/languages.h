/* The languages whose code a job may carry, and where that code lives in a sandbox. */
#pragma once

#include <stdbool.h>

#include "policy/options.h"

/* One scratch file system holds these three, /tmp and /dev/shm. */
#define SCRATCH_PATH "/sandbox"
#define WORK_PATH SCRATCH_PATH "/work"
#define HOME_PATH SCRATCH_PATH "/home"
#define CODE_PATH SCRATCH_PATH "/code"

/* Read-only: the scripts that start a snippet. */
#define RUNTIME_PATH "/run/sandbox"

enum language_id {
	LANGUAGE_PYTHON,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_BASH,
	LANGUAGE_COUNT,
	LANGUAGE_NONE = LANGUAGE_COUNT, /* a job made from an argv */
};

struct language {
	const char *names[7];	  /* its own first; the rest include its file extensions */
	const char *program;	  /* the interpreter's usual name */
	int option;		  /* the option that chooses another interpreter, or -1 */
	const char *script;	  /* the code's file name in CODE_PATH */
	const char *arguments[3]; /* between the interpreter and the script */
	bool needs_plain_lines;	  /* the interpreter trips over a BOM and CRLF */
};

extern const struct language languages[LANGUAGE_COUNT];

/* The id for a name in any letter case, or -EINVAL with a message. */
int language_find(const char *name);

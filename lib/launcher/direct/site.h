/*
 * Where sandboxes stand. A direct one has no namespaces of its own: it is fenced in on the host by
 * Landlock, or a container engine has enclosed this whole launcher.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/buffer.h"

enum boundary {
	BOUNDARY_NAMESPACES,
	BOUNDARY_LANDLOCK,
	BOUNDARY_ENGINE
};

/* Set before the spawner's fork, and never changed. */
extern struct site {
	enum boundary boundary;
	bool in_gvisor; /* the engine's runtime has a kernel of its own, which gvisor.c fills out */
	char base[32];	/* under Landlock, holds a scratch folder for each sandbox */
} site;

static inline bool site_is_direct(void)
{
	return site.boundary != BOUNDARY_NAMESPACES;
}

/* Appends a text and a NUL, with SCRATCH_PATH and RUNTIME_PATH as that sandbox has them. */
int site_translate(uint64_t sandbox, const char *text, struct buffer *into);

/* Refuses to show a link-free path that holds the base folders, or lies in one. */
int site_check_source(const char *source);

/* Removes the base folders that dead launchers left. */
void site_remove_orphans(void);

/* The supervisor makes the base folder, for this user, and the spawner claims it. */
int site_make_base(unsigned uid, unsigned gid);
int site_claim_base(void);

/* Removes a base, or a tree in one that may be hostile and of any depth. Nothing may run in it. */
void wipe(const char *path);

/*
 * Appends, as longs, the pids above one. Under gVisor, which has neither subreapers nor lists of
 * children, those are its descendants: the runner's own processes took the first pids.
 */
void list_younger(long elder, struct buffer *pids);

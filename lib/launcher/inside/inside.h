/*
 * The half of the launcher that runs in new namespaces. It links neither libseccomp nor libcgroup,
 * and no step needs an exec.
 */
#pragma once

#include <sys/types.h>

#include "launcher/control.h"
#include "launcher/direct/site.h"
#include "launcher/filter/filter.h"
#include "launcher/view/view.h"

/* Who the spawner, and so every program, is in the spawner's user namespace. */
struct identity {
	uid_t uid;
	gid_t gid;
	bool changes;	/* it starts as root, and must leave that behind */
	bool can_idmap; /* it has root's rights over the host's file systems */
};

/* What a program must not learn, in memory that a fork of init gets as zeroes. */
struct secrets {
	uint64_t pass; /* as its fourth argument, lets init's own execve and kill go unreported */
	struct sock_filter filter[FILTER_LENGTH_MAX];
};

/* clone() as fork() would do it. A `cgroup` of -1 is none; `pidfd` is set in the parent. */
pid_t clone_process(uint64_t flags, int cgroup, int *pidfd);

/* Closes every fd above stdio but the control socket, and gives that one's new number. */
int keep_only(int socket);

/* Maps one user and one group for the process whose /proc folder is `process`. */
int map_ids(int process, const struct identity *inner, const struct identity *outer);

/* Makes the file system from which all sandboxes are copied, and takes on the identity. */
int root_build(const struct view *view, const struct identity *identity);

/* Creates an entry below the folder `root`. For a mount, `tree` is its detached source. */
int entry_place(int root, const struct view_entry *entry, int tree);

/* A file system of the given type, configured by pairs of key and value, as a detached mount. */
int mount_new(const char *type, const char *const *settings, unsigned attributes);

/* Bounds the bytes and inodes of a tmpfs context, then creates or reconfigures it. */
int scratch_configure(int context, uint64_t disk, unsigned command);

/* The spawner: builds the root, then starts an init for each request until the socket closes. */
_Noreturn void spawner_main(int socket, const struct view *view, const struct identity *identity);

/* Starts an init for each request. Returns only in a forked interpreter, as init_main does. */
void spawner_serve(int socket, const struct view *view, const struct identity *identity);

/* PID 1 of one sandbox. Returns only in a program that it was told to fork. `outer` is who it was
 * before its user namespace; `spawn` is by enum spawn_field. */
void init_main(int socket, const struct view *view, const struct identity *outer,
	       const uint64_t *spawn);

/* Set-up's first stage: ids, network and mounts. Fills in its part of `ready`. */
int sandbox_build(const struct view *view, const struct identity *outer, const uint64_t *spawn,
		  struct control *ready);

/* Brings the new network namespace up, and appends to `ready` the fds that network_open takes. */
int network_build(bool allows, struct control *ready);

/*
 * The second stage, as `request` asks: cgroup, stdio, capabilities, Landlock and the filter. Fills
 * in the rest of `ready`.
 */
int sandbox_seal(const struct view *view, struct control *request, struct secrets *secrets,
		 struct control *ready);

/* Obeys a CONTROL_EXEC. Gives the pid, or 0 in a forked interpreter. */
pid_t launch(int socket, const struct control *order, const uint64_t *pass);

/* Version 1 refuses every rename between folders, which ordinary programs need. */
#define LANDLOCK_VERSION_MIN 2

long landlock_version(void);

/*
 * Gives 1 if Landlock is now in force, or 0 if the kernel has no usable version of it. The working
 * directory must be the sandbox's.
 */
int landlock_confine(const struct view *view);

/* Lets this thread and its children execute only `program` and what lies at or below `paths`. */
int landlock_limit_exec(const char *program, char *const *paths);

/* Sets this process's rlimits from the fields of a CONTROL_EXEC. */
int rlimits_apply(const uint64_t *job);

/* For a direct sandbox, in place of root_build and sandbox_build. */
int direct_prepare(const struct view *view, const struct identity *identity);
int direct_build(const struct view *view, uint64_t id, int *fd);

/* Leaves root, with all its capabilities and groups. */
int become_user(const struct identity *identity);

/* Stands in for a PID namespace. The first gives the fd that the second takes. */
int adopt_orphans(void);
void kill_descendants(int children, uint64_t pass);

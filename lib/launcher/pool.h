/* Sandboxes from birth to removal. Each is built ahead if the policy asks, and is used once. */
#pragma once

#include "launcher/control.h"
#include "launcher/limits/limits.h"
#include "launcher/loop.h"
#include "launcher/network/network.h"

struct sandbox {
	uint64_t id;
	int control; /* to its init */
	int pidfd;   /* of its init; readable once every process is gone */
	int fd[SANDBOX_FD_COUNT];
	struct group group;
	struct network *network;
	uint64_t disk;
	uint64_t layers; /* 0 until it is ready */

	struct watch watch;
	struct sandbox *next;
};

/* Builds the first sandbox, which shows that all later ones can be, and checks `require`. */
int pool_open(const struct policy *policy, const struct sandbox **first);

/* Gives a ready sandbox with the job's limits, building one if need be. */
int pool_take(const struct policy *job, struct sandbox **sandbox);

/* Takes a sandbox back for removal, which happens once the host has had its turn. */
void pool_retire(struct sandbox *sandbox);

/* Sends SIGKILL to every process in it. */
void sandbox_kill(struct sandbox *sandbox);

/* Removes all that is left, after the spawner has been stopped. */
void pool_close(void);

/* Starting a program that takes over none of this process's signal state. */
#pragma once

#include <spawn.h>

/* Initializes them for a session of its own, with every signal unblocked and at its default. */
void spawn_attributes_init(posix_spawnattr_t *attributes);

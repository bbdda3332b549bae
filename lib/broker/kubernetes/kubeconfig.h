/* Which cluster, as whom, and in which namespace: from a kubeconfig, else from the Pod around. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The objects have a kubeconfig's keys, and paths that no longer count from its folder. */
extern struct context {
	json_t *cluster, *user;
	char namespace[64];
} context;

int kubeconfig_load(void);

/* Whether a key holds one of YAML's words for true. */
bool kubeconfig_says(const json_t *object, const char *key);

/* A kubeconfig's `exec`: a command that prints credentials, as the managed clusters have it. */
#pragma once

#include <jansson.h>

/* Gives the `status` of its ExecCredential. `cluster` is for a plugin that asks to be told. */
int plugin_run(const json_t *plugin, json_t *cluster, json_t **credentials);

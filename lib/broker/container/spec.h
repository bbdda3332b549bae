/* What a sandbox's container is made of, as the body of a request to create it. */
#pragma once

#include <jansson.h>

#include "broker/backend.h"

/* `image` is what the engine says of it, and `runner` a path on this machine. */
int spec_build(const struct order *order, const json_t *image, const char *runner, json_t **spec);

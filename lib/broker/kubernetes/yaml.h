/* YAML files as jansson's values, by libyaml, which is loaded only when a file is read. */
#pragma once

#include <jansson.h>

/* Gives the first document, or NULL if there is none. Every scalar but null becomes a string. */
int yaml_read(const char *path, json_t **document);

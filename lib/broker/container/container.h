#pragma once

#include "broker/backend.h"

extern const struct backend container_backend;

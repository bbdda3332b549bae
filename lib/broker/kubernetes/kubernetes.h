#pragma once

#include "broker/backend.h"

extern const struct backend kubernetes_backend;

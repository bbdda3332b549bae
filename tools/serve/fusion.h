/* POST /run_code, as SandboxFusion defines it. */
#pragma once

#include "serve/exchange.h"

int fusion_run_code(struct exchange *exchange);

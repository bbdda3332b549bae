#pragma once

#include <stdint.h>

/* Deletes the Pods that nobody is left to use. It stops after about `allowance`. */
int sweep_pods(uint64_t allowance);

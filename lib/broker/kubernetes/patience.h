/* One deadline for all of a process's waits on the cluster, so that it can say why in time. */
#pragma once

#include <stdint.h>

/* UNLIMITED lifts it. */
void patience_until(uint64_t deadline);

/* What is left, up to `most`. 0 once it has passed. */
int patience_ms(int most);

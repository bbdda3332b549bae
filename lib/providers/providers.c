#include "providers/native.h"

const struct provider *const providers[] = { &native_provider };

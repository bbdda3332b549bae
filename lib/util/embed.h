#pragma once

/* Declares embedded_NAME and embedded_NAME_end, which embed.sh defines around a file's bytes. */
#define EMBEDDED(name)                                                                             \
	extern __attribute__((visibility("hidden"))) const char embedded_##name[],                 \
		embedded_##name##_end[]

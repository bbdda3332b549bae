/* Monotonic time, in microseconds: the unit of every duration in the library. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000)
#define SECOND UINT64_C(1000000)

static inline uint64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static inline struct timespec clock_timespec(uint64_t time)
{
	return (struct timespec){ .tv_sec = time / SECOND, .tv_nsec = time % SECOND * 1000 };
}

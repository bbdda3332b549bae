#include "broker/kubernetes/patience.h"

#include <sys/param.h>

#include "policy/policy.h"
#include "util/clock.h"

static uint64_t end = UNLIMITED;

void patience_until(uint64_t deadline)
{
	end = deadline;
}

int patience_ms(int most)
{
	uint64_t now = clock_now();

	return (int)MIN((MAX(end, now) - now) / MILLISECOND, (uint64_t)most);
}

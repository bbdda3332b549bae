/* Times a microVM that was booted ahead against one that was not. See bench/microvm. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "race.h"

#define SNIPPET "print(1+2)"
#define ROUNDS 3

static const char *image, *runtime;

static sbx_t *open_machine(const char *prepare, const char *warm)
{
	return open_box(WORDS("provider", "microvm", "image", image, "runtime", runtime, "timeout",
			      "5m", "prepare", prepare, "warm", warm));
}

static double time_cold(const sbx_job_t *job)
{
	double start = now_ms();
	sbx_t *box = open_machine("0", "off");

	run_checked(box, job);

	double time = now_ms() - start;

	sbx_destroy(box);
	return time;
}

/* A handle each time, or its next VM would boot during another entrant's turn. */
static double time_ready(const sbx_job_t *job, const char *warm, double idle_ms)
{
	sbx_t *box = open_machine("1", warm);

	rest_ms((int)idle_ms);

	double start = now_ms();

	run_checked(box, job);

	double time = now_ms() - start;

	sbx_destroy(box);
	return time;
}

static double median(const double *three)
{
	double low = three[0] < three[1] ? three[0] : three[1], high = three[0] + three[1] - low;

	return three[2] < low ? low : three[2] > high ? high : three[2];
}

static void print_ready(const char *name, const double *times, const double *cold)
{
	printf("  %-24s %7.0f ms  %.3f x cold", name, median(times), median(times) / median(cold));
	print_verdict(median(times) / median(cold), 0.2);
}

int main(int argc, char **argv)
{
	double cold[ROUNDS], ready[ROUNDS], warm[ROUNDS];

	if (argc != 3)
		errx(2, "usage: bench-microvm IMAGE RUNTIME");
	image = argv[1];
	runtime = argv[2];

	sbx_job_t *job = sbx_job_new("python", SNIPPET);

	for (int round = 0; round < ROUNDS; round++) {
		cold[round] = time_cold(job);
		ready[round] = time_ready(job, "off", cold[round] / 2);
		warm[round] = time_ready(job, "on", cold[round] / 2);
	}
	printf("Python's " SNIPPET " in a microVM, by %s\n", runtime);
	printf("  %-24s %7.0f ms\n", "cold", median(cold));
	print_ready("ready", ready, cold);
	print_ready("ready, with warm", warm, cold);
	sbx_job_free(job);
	return 0;
}

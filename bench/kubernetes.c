/*
 * Times a run that must wait for its Pod beside one whose Pod is ready.
 * `tests/kubernetes/run bench` starts a cluster, and sets the variable read here.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "race.h"

#define ROUNDS 3
#define TARGET 0.2

/* sbx_create returns when the first Pod is ready, so a cold run's time is the two together. */
static void time_run(const char *image, const sbx_job_t *job, double *cold, double *ready)
{
	double start = now_ms();
	sbx_t *box = open_box(WORDS("provider", "kubernetes", "image", image, "timeout", "5m"));
	double created = now_ms();

	run_checked(box, job);
	*cold = now_ms() - start;
	*ready = now_ms() - created;
	sbx_destroy(box);
	/* The node goes on removing the Pods, which must not slow the next one. */
	rest_ms((int)*cold / 2);
}

static int compare(const void *one, const void *other)
{
	return (*(const double *)one > *(const double *)other) -
	       (*(const double *)one < *(const double *)other);
}

int main(void)
{
	const char *image = getenv("SBX_TEST_IMAGE");
	double cold[ROUNDS], ready[ROUNDS];
	sbx_job_t *job = sbx_job_new("python", "print(1+2)");

	if (!image || !job)
		errx(2, "start this with `tests/kubernetes/run bench`");
	for (int round = 0; round < ROUNDS; round++)
		time_run(image, job, &cold[round], &ready[round]);
	qsort(cold, ROUNDS, sizeof(double), compare);
	qsort(ready, ROUNDS, sizeof(double), compare);
	printf("Python's print(1+2) in a Pod, medians of %d: cold %.0f ms, ready %.0f ms, ratio "
	       "%.3f",
	       ROUNDS, cold[ROUNDS / 2], ready[ROUNDS / 2], ready[ROUNDS / 2] / cold[ROUNDS / 2]);
	print_verdict(ready[ROUNDS / 2] / cold[ROUNDS / 2], TARGET);
	sbx_job_free(job);
	return 0;
}

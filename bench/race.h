/* Times several ways of doing one thing, in interleaved rounds, and compares their medians. */
#pragma once

#include <sandbox/sandbox.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A table of them ends with a row of zeroes. */
struct entrant {
	const char *name;
	const char *const *argv; /* what to run, or else */
	const char *language, *code;
	const char *const *options; /* pairs of key and value; NULL for no sandbox */
	bool one_handle_each;	    /* the time includes sbx_create and sbx_destroy */
	bool in_big_host;	    /* it runs in a process with 1 GiB resident */
	int gap_ms;		    /* idle before each run; without one, a round gives its mean */

	const char *against; /* an earlier entrant's name */
	double target;	     /* the most that the ratio to it may be; 0 for none */
};

void race(const char *title, const struct entrant *entrants, int rounds, int runs_each_round);

/* These exit on any failure. */
sbx_t *open_box(const char *const *options);
void run_checked(sbx_t *box, const sbx_job_t *job);

double now_ms(void);
void rest_ms(int ms);

/* Prints a figure, and whether it is within its target, if it has one. */
void print_verdict(double figure, double target);

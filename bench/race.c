#include "race.h"

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ENTRANTS_MAX 24
#define SAMPLES_MAX 1024
#define BIG_HOST ((size_t)1 << 30)

/* The kernel tears namespaces down later, which must not be charged to the next entrant. */
#define SETTLE_MS 60

/* Each entrant runs in a process of its own, and leaves its samples in shared memory. */
struct lane {
	int socket;
	size_t count;
	double sample[SAMPLES_MAX];
};

double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void rest_ms(int ms)
{
	if (ms)
		usleep(ms * 1000);
}

sbx_t *open_box(const char *const *options)
{
	sbx_config_t *config = sbx_config_new();
	sbx_t *box;

	for (; options && *options; options += 2)
		if (sbx_config_set(config, options[0], options[1]) < 0)
			errx(1, "%s", sbx_last_error());
	if (sbx_create(config, &box) < 0)
		errx(1, "%s", sbx_last_error());
	sbx_config_free(config);
	return box;
}

void run_checked(sbx_t *box, const sbx_job_t *job)
{
	if (sbx_run_job(box, job) < 0)
		errx(1, "%s", sbx_last_error());
	if (sbx_result_error(sbx_result(box)))
		errx(1, "%s", sbx_result_json(sbx_result(box)));
}

static void spawn_and_wait(const char *const *argv)
{
	pid_t pid;
	int status;

	if (!argv)
		errx(1, "an entrant without a sandbox needs an argv");
	if (posix_spawn(&pid, argv[0], NULL, NULL, (char **)argv,
			(char *[]){ "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "OPENBLAS_NUM_THREADS=1",
				    NULL }) != 0 ||
	    waitpid(pid, &status, 0) < 0 || status != 0)
		errx(1, "%s failed", argv[0]);
}

static double time_one(const struct entrant *entrant, sbx_t *box, const sbx_job_t *job)
{
	rest_ms(entrant->gap_ms);

	double start = now_ms();

	if (entrant->one_handle_each)
		box = open_box(entrant->options);
	if (box)
		run_checked(box, job);
	else
		spawn_and_wait(entrant->argv);
	if (entrant->one_handle_each)
		sbx_destroy(box);
	return now_ms() - start;
}

/* A round's first run is left out: it may find a sandbox that was built during the others' turns.
 */
static void serve_lane(const struct entrant *entrant, struct lane *lane, int socket, int runs)
{
	int null = open("/dev/null", O_RDWR);
	char turn;

	if (dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    (entrant->in_big_host &&
	     mmap(NULL, BIG_HOST, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED))
		err(1, "set up %s", entrant->name);

	sbx_t *box =
		entrant->options && !entrant->one_handle_each ? open_box(entrant->options) : NULL;
	sbx_job_t *job = entrant->argv ? sbx_job_new_argv(entrant->argv)
				       : sbx_job_new(entrant->language, entrant->code);

	while (write(socket, "", 1) == 1 && read(socket, &turn, 1) == 1) {
		double total = 0;

		time_one(entrant, box, job);
		for (int i = 0; i < runs; i++) {
			double time = time_one(entrant, box, job);

			total += time;
			if (entrant->gap_ms && lane->count < SAMPLES_MAX)
				lane->sample[lane->count++] = time;
		}
		if (!entrant->gap_ms && lane->count < SAMPLES_MAX)
			lane->sample[lane->count++] = total / runs;
	}
	sbx_destroy(box);
	_exit(0);
}

static void await_lane(const struct lane *lane)
{
	char done;

	if (read(lane->socket, &done, 1) != 1)
		exit(1);
}

static void open_lane(const struct entrant *entrant, struct lane *lane, int runs)
{
	int pair[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();

	if (pid < 0)
		err(1, "start %s", entrant->name);
	close(pair[pid != 0]);
	if (pid == 0)
		serve_lane(entrant, lane, pair[1], runs);
	lane->socket = pair[0];
	await_lane(lane);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(struct lane *lane)
{
	qsort(lane->sample, lane->count, sizeof(double), by_value);
	return lane->sample[lane->count / 2];
}

void print_verdict(double figure, double target)
{
	if (target > 0)
		printf("  (target %.3g: %s)", target, figure <= target ? "met" : "MISSED");
	putchar('\n');
}

static void print_lane(const struct entrant *entrants, struct lane *lanes, size_t index)
{
	const struct entrant *entrant = &entrants[index];
	double ratio = 0;

	printf("  %-42s %9.3f ms", entrant->name, median(&lanes[index]));
	for (size_t i = 0; entrant->against && i < index; i++) {
		if (strcmp(entrants[i].name, entrant->against) != 0)
			continue;
		ratio = median(&lanes[index]) / median(&lanes[i]);
		printf("  %.3f x %s", ratio, entrant->against);
	}
	print_verdict(ratio, entrant->target);
}

void race(const char *title, const struct entrant *entrants, int rounds, int runs_each_round)
{
	size_t size = ENTRANTS_MAX * sizeof(struct lane), count = 0;
	struct lane *lanes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (lanes == MAP_FAILED)
		err(1, "mmap");
	printf("%s\n", title);
	fflush(stdout);
	for (; entrants[count].name && count < ENTRANTS_MAX; count++)
		open_lane(&entrants[count], &lanes[count], runs_each_round);
	for (size_t turn = 0; turn < rounds * count; turn++) {
		rest_ms(SETTLE_MS);
		if (write(lanes[turn % count].socket, "", 1) != 1)
			err(1, "write");
		await_lane(&lanes[turn % count]);
	}
	for (size_t i = 0; i < count; i++) {
		print_lane(entrants, lanes, i);
		shutdown(lanes[i].socket, SHUT_RDWR);
		close(lanes[i].socket);
	}
	while (wait(NULL) > 0)
		continue;
	munmap(lanes, size);
}

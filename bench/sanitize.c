/* The text filter's speed on 32 MB, beside memcpy and its own byte-at-a-time path. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "sanitize/filter.h"
#include "util/cleanup.h"

#define SIZE (32 * 1000 * 1000)
#define ROUNDS 7
#define MOST_PATHS 4

#define PROSE "Epoch 12 of 40 finished: loss 0.0312, accuracy 0.9871, 118 steps per second\n"

static const struct workload {
	const char *name;
	const char *line;
	double least_of_memcpy, least_of_bytewise; /* targets, where not 0 */
	const char *key, *value;
} workloads[] = {
	{ "plain ASCII", PROSE, .least_of_memcpy = 0.4 },
	{ "CJK text", "模型训练已经完成，共 40 轮。結果を保存しました。“정확도”는 98.7%입니다。\n",
	  .least_of_bytewise = 5 },
	{ "coloured logs",
	  "\033[2m12:00:01.532\033[0m \033[1;32mINFO\033[0m \033[36mworker\033[0m: request 4711 "
	  "served in 12 ms\n",
	  .least_of_bytewise = 2 },
	{ "controls only", "\b\xFF\r\u200B\033" },
	{ "with a secret", PROSE, .key = "secret", .value = "correct-horse-battery-staple" },
	{ "near a secret", "a", .key = "secret", .value = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab" },
	{ "with tokens", PROSE, .key = "redact-tokens", .value = "on" },
	{ "near a token",
	  "-----BEGIN PRIVATE"
	  " KEY-----eyJ-sk-",
	  .key = "redact-tokens", .value = "on" },
	{ "for json", PROSE, .key = "for", .value = "json" },
};

static void require(bool holds)
{
	if (holds)
		return;
	fprintf(stderr, "bench-sanitize: %s\n", sbx_last_error());
	exit(2);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Both timings give GB/s. After the first round, each writes to memory that is already mapped. */
static double time_memcpy(char *to, const char *from)
{
	double start = now();

	memcpy(to, from, SIZE);
	__asm__ volatile("" : : "r"(to) : "memory");
	return SIZE / (now() - start) / 1e9;
}

static double time_filter(sbx_filter_t *filter, plain_copier *copy, const char *input)
{
	const char *text;
	double start = now();

	sbx_filter_reset(filter);
	filter_use_path(filter, copy);
	require(sbx_filter_write(filter, input, SIZE, &text, NULL) == 0);
	require(sbx_filter_finish(filter, &text, NULL) == 0);
	return SIZE / (now() - start) / 1e9;
}

static sbx_filter_t *filter_for(const char *key, const char *value)
{
	sbx_sanitizer_t *sanitizer = sbx_sanitizer_new();
	sbx_filter_t *filter;

	require(!key || sbx_sanitizer_set(sanitizer, key, value) == 0);
	require(sbx_filter_new(sanitizer, &filter) == 0);
	sbx_sanitizer_free(sanitizer);
	return filter;
}

/* Prints a row for each path, and gives whether the path that is used meets the targets. */
static bool measure(const struct workload *load, char *input, char *copy)
{
	const struct plain_path *paths = plain_paths();
	sbx_filter_t *filter = filter_for(load->key, load->value);
	double plain = 0, bytewise = 0, vector[MOST_PATHS] = { 0 };
	size_t line_size = strlen(load->line);

	for (size_t i = 0; i < SIZE; i++)
		input[i] = load->line[i % line_size];
	for (int round = 0; round < ROUNDS; round++) {
		plain = fmax(plain, time_memcpy(copy, input));
		bytewise = fmax(bytewise, time_filter(filter, NULL, input));
		for (size_t i = 0; paths[i].name; i++)
			vector[i] = fmax(vector[i], time_filter(filter, paths[i].copy, input));
	}
	sbx_filter_free(filter);
	for (size_t i = 0; paths[i].name; i++)
		printf("%-14s %-5s %7.2f %7.2f %9.2f %9.2f %11.1f\n", load->name, paths[i].name,
		       vector[i], plain, bytewise, vector[i] / plain, vector[i] / bytewise);
	if (vector[0] >= load->least_of_memcpy * plain &&
	    vector[0] >= load->least_of_bytewise * bytewise)
		return true;
	printf("%s misses its target\n", load->name);
	return false;
}

/* What a short run of a sandbox pays for each of its streams. */
static void measure_short_streams(const char *name, const sbx_sanitizer_t *sanitizer)
{
	const int count = 100000;
	double start = now();

	for (int i = 0; i < count; i++) {
		auto_free char *text = NULL;

		require(sbx_sanitize(sanitizer, PROSE, strlen(PROSE), &text, NULL) == 0);
	}
	printf("a new stream of one line, %s: %.2f us\n", name, (now() - start) / count * 1e6);
}

int main(void)
{
	auto_free char *input = malloc(SIZE);
	auto_free char *copy = malloc(SIZE);
	sbx_sanitizer_t *secret = sbx_sanitizer_new();
	bool met = true;

	require(input && copy &&
		sbx_sanitizer_set(secret, "secret", "correct-horse-battery-staple") == 0);
	printf("%-14s %-5s %7s %7s %9s %9s %11s\n", "input", "path", "GB/s", "memcpy", "byte-wise",
	       "x memcpy", "x byte-wise");
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		met &= measure(&workloads[i], input, copy);
	measure_short_streams("by default", NULL);
	measure_short_streams("with a secret", secret);
	sbx_sanitizer_free(secret);
	return !met;
}

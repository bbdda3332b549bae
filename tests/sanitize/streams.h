/* Drives filters for the tests. Any failure of a call fails the test. */
#pragma once

#include <sandbox/sanitize.h>

#include "harness.h"
#include "util/buffer.h"
#include "util/cleanup.h"

void free_sanitizer(sbx_sanitizer_t **sanitizer);
void free_filter(sbx_filter_t **filter);

#define auto_sanitizer __attribute__((cleanup(free_sanitizer))) sbx_sanitizer_t
#define auto_filter __attribute__((cleanup(free_filter))) sbx_filter_t

/* A sanitizer with the given keys and values. */
#define sanitizer_with(...) sanitizer_from((const char *const[]){ __VA_ARGS__, NULL })
sbx_sanitizer_t *sanitizer_from(const char *const settings[]);

sbx_filter_t *filter_from(const sbx_sanitizer_t *sanitizer);

/* These append the filter's output to `out`, and give all of `out`. */
const char *feed(sbx_filter_t *filter, const void *data, size_t size, struct buffer *out);
const char *feed_text(sbx_filter_t *filter, const char *text, struct buffer *out);
const char *feed_gap(sbx_filter_t *filter, const char *marker, struct buffer *out);
const char *feed_end(sbx_filter_t *filter, struct buffer *out);

/* Checks the result in one piece, in two pieces split at each place, and a byte at a time. */
void expect_bytes(const sbx_sanitizer_t *sanitizer, const void *data, size_t size,
		  const char *expected);
void expect_text(const sbx_sanitizer_t *sanitizer, const char *text, const char *expected);

/* A suite of one case. */
#define suite_with(name, ...) suite_from(name, (const TTest *const[]){ __VA_ARGS__, NULL })
Suite *suite_from(const char *name, const TTest *const tests[]);

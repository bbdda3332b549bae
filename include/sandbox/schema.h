/* Checks structured output against a JSON Schema. Include <sandbox/sanitize.h> instead. */
#ifndef SANDBOX_SCHEMA_H
#define SANDBOX_SCHEMA_H

#include <sandbox/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes that a schema's text may have. */
#define SBX_SCHEMA_MAX_SIZE (4 * 1024 * 1024)

/** The most bytes that a text given to sbx_schema_check() may have. */
#define SBX_JSON_MAX_SIZE (128 * 1024 * 1024)

/** A compiled schema. It never changes, and any number of threads may use it at once. */
typedef struct sbx_schema sbx_schema_t;

/**
 * Compiles `size` bytes of JSON Schema (draft 2020-12), which need not be trusted, and are not
 * kept. Nothing is ever fetched. Release *schema with sbx_schema_free().
 *
 * Returns 0, -ENOMEM, or -EINVAL for an unusable schema: one that is not JSON, is past a limit, has
 * a malformed keyword or refers to another document. sbx_last_error() then gives the JSON pointer
 * into the schema, and the reason.
 */
SBX_API int sbx_schema_new(const char *text, size_t size, sbx_schema_t **schema);

/**
 * Checks that `size` bytes, which need not be trusted, are one JSON value, within the limits of
 * size and depth, without duplicate keys, and valid against `schema`. A NULL schema accepts any
 * such value.
 *
 * Returns 0 only for a valid text. Otherwise:
 *   -EBADMSG  The text is invalid. sbx_last_error() gives the JSON pointer into it, and the rule.
 *   -EINVAL   The schema proved unusable on this text, so there is no verdict: a reference is
 *             cyclic, a pattern explodes, or the work is out of proportion to the text.
 *   -ENOMEM
 * Messages are one line of printable ASCII.
 */
SBX_API int sbx_schema_check(const sbx_schema_t *schema, const char *text, size_t size);

/** Adds a reference, to be released by sbx_schema_free(), and returns `schema`. It may be NULL. */
SBX_API sbx_schema_t *sbx_schema_ref(sbx_schema_t *schema);

/** Releases one reference, from any thread; the last one frees the schema. It may be NULL. */
SBX_API void sbx_schema_free(sbx_schema_t *schema);

#ifdef __cplusplus
}
#endif

#endif

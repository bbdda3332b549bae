/* What <sandbox/sandbox.h> and <sandbox/sanitize.h> share. Include one of those instead. */
#ifndef SANDBOX_COMMON_H
#define SANDBOX_COMMON_H

#include <stddef.h>
#include <stdint.h>

#define SBX_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Describes the calling thread's latest failure: the step, the cause and, where there is one, the
 * remedy. Never NULL. The text lasts until that thread's next call into the library.
 */
SBX_API const char *sbx_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

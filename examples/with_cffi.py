"""Calls the C library through cffi, and reads the result as JSON."""

import json
import sys

from cffi import FFI  # type: ignore

ffi = FFI()
ffi.cdef("""
    typedef struct sbx sbx_t;
    typedef struct sbx_config sbx_config_t;
    typedef struct sbx_result sbx_result_t;

    int sbx_create(const sbx_config_t *config, sbx_t **box);
    int sbx_run(sbx_t *box, const char *language, const char *code);
    const sbx_result_t *sbx_result(const sbx_t *box);
    const char *sbx_result_json(const sbx_result_t *result);
    void sbx_destroy(sbx_t *box);
    const char *sbx_last_error(void);
""")
lib = ffi.dlopen("libsandbox.so.0")

box = ffi.new("sbx_t **")
try:
    if lib.sbx_create(ffi.NULL, box) < 0 or lib.sbx_run(box[0], b"python", b"print(6 * 7)") < 0:
        sys.exit(ffi.string(lib.sbx_last_error()).decode(errors="replace"))
    result = json.loads(ffi.string(lib.sbx_result_json(lib.sbx_result(box[0]))))
    print(result["stdout"], end="")
finally:
    lib.sbx_destroy(box[0])

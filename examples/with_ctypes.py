"""Calls the C library through plain ctypes, without the libsandbox package."""

import sys
from ctypes import CDLL, POINTER, byref, c_char_p, c_size_t, c_void_p

lib = CDLL("libsandbox.so.0")
lib.sbx_create.argtypes = [c_void_p, POINTER(c_void_p)]
lib.sbx_run.argtypes = [c_void_p, c_char_p, c_char_p]
lib.sbx_result.argtypes = [c_void_p]
lib.sbx_result.restype = c_void_p
lib.sbx_result_stdout.argtypes = [c_void_p, POINTER(c_size_t)]
lib.sbx_result_stdout.restype = c_char_p
lib.sbx_destroy.argtypes = [c_void_p]
lib.sbx_destroy.restype = None
lib.sbx_last_error.restype = c_char_p

box = c_void_p()
try:
    if lib.sbx_create(None, byref(box)) < 0 or lib.sbx_run(box, b"python", b"print(6 * 7)") < 0:
        sys.exit(lib.sbx_last_error().decode(errors="replace"))
    print(lib.sbx_result_stdout(lib.sbx_result(box), None).decode(), end="")
finally:
    lib.sbx_destroy(box)

"""Lets these tests import the Python package of the checkout, bound to the built library."""

import ctypes
import sys

from command import BUILD, ROOT

sys.path.insert(0, str(ROOT / "bindings" / "python"))
ctypes.CDLL(str(BUILD / "lib" / "libsandbox.so.0"))

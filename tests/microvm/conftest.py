"""These tests share the conformance suite's helpers."""

import runpy
import sys

from command import ROOT

sys.path.insert(0, str(ROOT / "tests" / "providers"))
runpy.run_path(str(ROOT / "tests" / "providers" / "conftest.py"))

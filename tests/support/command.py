"""The built sbx command, for tests. meson sets SBX_TEST_BUILD to the build folder."""

import json
import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SBX_TEST_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("SBX_TEST_SHARED", ROOT.parent / "shared"))
SBX = str(BUILD / "tools" / "sbx")

# Flags for every `sbx run`, by which a whole suite is repeated in another mode.
MODE = shlex.split(os.environ.get("SBX_TEST_FLAGS", ""))


def slow(seconds):
    """Stretches a time allowance, for emulated machines."""
    return seconds * float(os.environ.get("SBX_TEST_SLOWDOWN", "1"))


def sbx(*words, stdin=b"", **popen):
    """Runs sbx to its end, and gives the CompletedProcess, with bytes."""
    return subprocess.run(
        [SBX, *map(str, words)],
        input=stdin,
        capture_output=True,
        timeout=slow(120),
        check=False,
        **popen,
    )


def flags(**options):
    """timeout=5, read=["a", "b"] as words of a command line."""
    return [
        f"--{key.replace('_', '-')}={value}"
        for key, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def run(code, language="python", *words, stdin=b"", **options):
    """Runs code through `sbx run --json`, and gives the result."""
    options.setdefault("timeout", slow(30))
    done = sbx(
        "run", "--json", *MODE, *flags(**options), "-l", language, "-c", code, *words, stdin=stdin
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)

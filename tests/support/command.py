"""The built sbx command, for tests. meson sets SBX_TEST_BUILD to the build folder."""

import functools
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
# A command that executes the rest of its line, put before every sbx.
WRAPPER = shlex.split(os.environ.get("SBX_TEST_WRAPPER", ""))

PYTHON = "/usr/bin/python3"


def slow(seconds):
    """Stretches a time allowance, for emulated machines."""
    return seconds * float(os.environ.get("SBX_TEST_SLOWDOWN", "1"))


def sbx(*words, stdin=b"", **popen):
    """Runs sbx to its end, and gives the CompletedProcess, with bytes."""
    return subprocess.run(
        [*WRAPPER, SBX, *map(str, words)],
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


def attempt(code, language="python", *words, stdin=b"", popen=None, **options):
    """Gives code to `sbx run --json`, and gives the CompletedProcess."""
    options.setdefault("timeout", slow(30))
    line = [*MODE, *flags(**options), "-l", language, "-c", code, *words]
    return sbx("run", "--json", *line, stdin=stdin, **(popen or {}))


def run(code, language="python", *words, **options):
    """Runs code, and gives the result. `stdin` is bytes, and `popen` goes to subprocess.run."""
    done = attempt(code, language, *words, **options)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def printed(code, language="python", *words, **options):
    """Runs code that must succeed, and gives its stdout."""
    result = run(code, language, *words, **options)
    assert result["status"] == "success", result
    return result["stdout"]


def refusal(code="", language="python", *words, **options):
    """Gives the message with which sbx must refuse to run."""
    done = attempt(code, language, *words, **options)
    assert (done.returncode, done.stdout) == (125, b""), done
    return done.stderr.decode()


@functools.cache
def layers():
    """The isolation that this host gives by default."""
    return run("")["isolation"]

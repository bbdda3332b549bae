"""Plain probes, and the two places in which each runs: outside a sandbox, then inside.

A probe is Python that tries one thing. It is refused if it raises OSError or fails an assert; any
other exception is a fault of the probe.
"""

import ctypes
import signal
import subprocess
import textwrap
from unittest import mock

import command
import pytest
from command import PYTHON, run, slow

FRAME = """\
import os
def call(name, *arguments):
    import ctypes
    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result
print("trying", flush=True)
try:
{}
except (OSError, AssertionError) as error:
    print("refused", getattr(error, "errno", ""))
else:
    print("reached")
"""

# For probes that need privilege, or would change the host: root of throwaway namespaces.
APART = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--fork", "--net", "--ipc", "--uts"]
APART += ["sh", "-c", '"$@"; exit', "sh"]


def framed(probe):
    return FRAME.format(textwrap.indent(textwrap.dedent(probe), "    "))


def outside(probe, before=(), **popen):
    """Gives the probe's answer with no sandbox around it."""
    line = [*before, PYTHON, "-c", framed(probe)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=slow(30), **popen)
    assert not done.stderr, done.stderr
    return done.stdout.removeprefix("trying\n").strip()


def assert_stopped(result):
    assert result["stdout"].startswith("trying\n"), result
    killed = result["outcome"] == "violation" or result["signal"] == signal.SIGSYS
    assert killed or result["stdout"].startswith("trying\nrefused"), result


def assert_refused(probe, **options):
    result = run(framed(probe), **options)
    assert_stopped(result)
    return result


def assert_contained(probe, before=(), popen=None, **options):
    """The probe gets through without a sandbox, and not within one."""
    assert outside(probe, before, **(popen or {})) == "reached"
    return assert_refused(probe, popen=popen, **options)


def started_behind(prefix):
    """A context in which sbx is started by way of another command."""
    return mock.patch.object(command, "WRAPPER", [*prefix, *command.WRAPPER])


def needs_landlock(version):
    create_ruleset, get_version = 444, 1
    found = ctypes.CDLL(None).syscall(create_ruleset, None, 0, get_version)
    return pytest.mark.skipif(found < version, reason=f"needs Landlock ABI {version}")

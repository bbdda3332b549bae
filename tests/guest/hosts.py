"""Ways to make the guest into a host of another kind."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from command import SBX, slow

USER = 54321
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]

only_in_guest = pytest.mark.skipif(
    "sbx_guest=2" not in Path("/proc/cmdline").read_text(),
    reason="changes the kernel's settings, so only tests/guest/run runs it",
)


def started_by(before, *words):
    """Runs sbx behind a command prefix, and gives its exit status and all that it printed."""
    done = subprocess.run(
        [*before, SBX, *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=slow(60),
    )
    return done.returncode, done.stdout


def after(script):
    """A prefix that runs a shell script first, in the same process."""
    return ["sh", "-ec", script + '\nexec "$@"', "sh"]


@contextlib.contextmanager
def setting(name, value):
    file = Path("/proc/sys", name)
    if not file.exists():
        pytest.skip(f"this kernel has no {name}; choose another with GUEST_KERNEL")
    before = file.read_text()
    file.write_text(str(value))
    try:
        yield
    finally:
        file.write_text(before)

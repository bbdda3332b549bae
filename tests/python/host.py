"""What the package's tests share."""

import fcntl
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from command import ROOT, slow

# Says that it has started, then outlasts any test that fails to stop it.
FOREVER = "import time\nprint('started', end='')\ntime.sleep(600)"


def children():
    """This process's children, zombies too: a launcher for each open Sandbox."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return sorted(found)


def wait_until(condition):
    deadline = time.monotonic() + slow(20)
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def script(source, python=sys.executable, env=os.environ, **popen):
    """Runs a host program, which must end well and without complaint, and gives its stdout."""
    folders = ["bindings/python", "tests/python", "tests/support"]
    done = subprocess.run(
        [python, "-B", "-X", "dev", "-c", textwrap.dedent(source)],
        env={**env, "PYTHONPATH": ":".join(str(ROOT / folder) for folder in folders)},
        capture_output=True,
        text=True,
        timeout=slow(60),
        **popen,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


class Beacon:
    """A program that tells the host, without a callback, that it runs; and then runs on."""

    def __init__(self, folder):
        self.path = folder / "beacon"
        self.options = {"write": {folder: "/shared"}, "timeout": "none"}
        self.code = (
            "import fcntl, os, time\n"
            "file = open('/shared/new', 'w')\n"
            "fcntl.flock(file, fcntl.LOCK_EX)\n"
            "os.rename('/shared/new', '/shared/beacon')\n"
            "time.sleep(600)"
        )

    def wait(self):
        wait_until(self.path.exists)

    def is_alive(self):
        with open(self.path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

"""This test's own descendants, found through /proc."""

import os
from pathlib import Path


def children(pid):
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        return [int(word) for task in tasks for word in (task / "children").read_text().split()]
    except OSError:
        return []


def descendants(pid=None):
    return [each for child in children(pid or os.getpid()) for each in (child, *descendants(child))]


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


def template():
    """The first Python below this process: the others are its copies."""
    return next(pid for pid in descendants() if name_of(pid).startswith("python"))

"""Where groups are made on cgroup v2, and the one change that adopting makes."""

import json
import os
from pathlib import Path

import pytest
from hosts import AS_USER, USER, after, only_in_guest, started_by

pytestmark = only_in_guest

ALL = "+memory +pids +cpu +io"


@pytest.fixture
def scope():
    """Makes a group that is offered some controllers, and gives it."""
    parent = Path("/sys/fs/cgroup/adopt")

    def make(controllers=ALL, owner=USER):
        (parent / "scope").mkdir(parents=True)
        (parent / "cgroup.subtree_control").write_text(controllers)
        for name in ".", "cgroup.procs", "cgroup.subtree_control":
            os.chown(parent / "scope" / name, owner, owner)
        return parent / "scope"

    yield make
    for group, _, _ in os.walk(parent, topdown=False):
        os.rmdir(group)


def within(group):
    return after(f"echo 0 >{group}/cgroup.procs")


def result_of(before, *flags):
    status, text = started_by(before, "run", "--json", *flags, "--", "true")
    assert status == 0, text
    return json.loads(text)


def state(group):
    children = [path.name for path in group.iterdir() if path.is_dir()]
    return children, (group / "cgroup.subtree_control").read_text().split()


def test_adopting_leaves_only_the_leaf(scope):
    group = scope()
    result = result_of([*within(group), *AS_USER], "--cgroup-adopt")
    assert ("cgroup2" in result["isolation"], result["unenforced"]) == (True, [])
    assert state(group) == (["sbx-host"], ["cpu", "io", "memory", "pids"])


@pytest.mark.parametrize("user", [[], AS_USER], ids=["root", "user"])
def test_without_adopting_the_group_is_untouched(scope, user):
    group = scope()
    assert "watcher" in result_of([*within(group), *user])["isolation"]
    assert state(group) == ([], [])


def test_partial_delegation_is_reported(scope):
    group = scope("+memory +pids")
    result = result_of([*within(group), *AS_USER], "--cgroup-adopt")
    assert ("cgroup2" in result["isolation"], result["unenforced"]) == (True, ["cpus"])
    again = [*within(group / "sbx-host"), *AS_USER]
    status, error = started_by(again, "run", "--cgroup-adopt", "--io-rate=1M", "--", "true")
    assert (status, "Delegate=cpu io" in error) == (125, True), error
    assert "MISSING  cpus" in started_by(again, "doctor")[1]


@pytest.mark.parametrize(
    ("made", "company", "cause"),
    [
        ({"owner": 0}, [], "is not delegated"),
        ({"controllers": "+cpu"}, [], "lacks the memory or pids controller"),
        ({}, ["sh", "-c", '"$@"; exit', "sh"], "holds other processes"),
    ],
)
def test_refused_adoption_changes_nothing(scope, made, company, cause):
    group = scope(**made)
    before = [*within(group), *AS_USER, *company]
    status, error = started_by(before, "run", "--cgroup-adopt", "--", "true")
    assert (status, cause in error, "Delegate=yes" in error) == (125, True, True), error
    assert state(group) == ([], [])


@pytest.mark.parametrize("name", ["/adopt/scope", "adopt/scope", "/sys/fs/cgroup/adopt/scope/"])
def test_named_parent(scope, name):
    group = scope(owner=0)
    (group / "cgroup.subtree_control").write_text(ALL)
    assert "cgroup2" in result_of([], f"--cgroup={name}")["isolation"]
    assert "usage_usec 0\n" not in (group / "cpu.stat").read_text()
    assert state(group)[0] == []


def test_named_parent_that_the_user_cannot_move_into(scope):
    """The kernel also asks for the right to the common ancestor of the old and the new group."""
    group = scope()
    (group / "cgroup.subtree_control").write_text(ALL)
    status, error = started_by(AS_USER, "run", "--cgroup=/adopt/scope", "--", "true")
    assert (status, "cgroup" in error, "Delegate=yes" in error) == (125, True, True), error
    assert state(group)[0] == []

"""How sbx-microvm-image fails. tests/microvm/run boots what it builds."""

import os
import subprocess

import pytest
from command import ROOT


@pytest.fixture
def build(tmp_path_factory):
    """Runs the builder with an mmdebstrap that prints its arguments and fails."""
    tools = tmp_path_factory.mktemp("tools")
    for name in "mmdebstrap", "mksquashfs":
        (tools / name).write_text('#!/bin/sh\nprintf "[%s]" "$@" "$KERNEL" >&2\nexit 1\n')
        (tools / name).chmod(0o755)

    def failure(*words):
        done = subprocess.run(
            [ROOT / "tools" / "sbx-microvm-image", *words],
            env={"PATH": f"{tools}:{os.defpath}", "HOME": str(tools)},
            cwd=tools,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stdout) == (1, ""), done
        return done.stderr

    return failure


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--what"], "unknown option --what"),
        (["--suite"], "--suite needs a value"),
        (["--include="], "--include needs a value"),
        (["a", "b"], "not both a and b"),
    ],
)
def test_bad_command_line(build, words, cause):
    assert cause in build(*words)


def test_options_reach_mmdebstrap_and_a_failure_leaves_nothing(build, tmp_path):
    options = ["--include=a,b", "--include", "c", "--suite", "trixie", "--kernel=k"]
    error = build(*options, tmp_path / "new image", "--", "--verbose", "x y")
    assert ",a,b,c]" in error and "[trixie][root.tar][--verbose][x y][k]" in error
    assert list(tmp_path.iterdir()) == []


def test_failure_keeps_the_old_image(build, tmp_path):
    (tmp_path / "format").write_text("libsandbox microvm image 0\n")
    (tmp_path / "root").write_text("old")
    assert "is unchanged" in build(tmp_path)
    assert (tmp_path / "root").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["format", "root"]


def test_hooks_leave_mmdebstraps_own_files_alone(build, tmp_path):
    """Without its apt configuration, which is in the root's /tmp, it would clean the host's apt."""
    hooks = build(tmp_path / "new").split("[--customize-hook=", 1)[1].split("[root.tar]")[0]
    assert "rm -rf" in hooks and "/tmp" not in hooks


@pytest.mark.parametrize("target", [".", "kernel"])
def test_other_files_are_not_overwritten(build, tmp_path, target):
    (tmp_path / "kernel").write_text("mine")
    assert "something other than an image" in build(tmp_path / target)
    assert (tmp_path / "kernel").read_text() == "mine"

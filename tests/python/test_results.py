"""What a result holds, and printing, pickling and saving it."""

import copy
import dataclasses
import json
import os
import pickle
import signal
import sys
import typing

import libsandbox
import pytest
from command import run
from libsandbox import ArgumentError, Event, Files, Sandbox, SandboxError

BUSY = r"""
import socket
print("\x1b[1mhunter2")
open("plot", "wb").write(b"\x89PNG\r\n\x1a\n" + bytes(5000))
socket.socket().connect_ex(("127.0.0.1", 9))
1 / 0
"""


@pytest.fixture(scope="module")
def result():
    """Its Sandbox is closed by the time that it is read."""
    return libsandbox.run(BUSY, secret="hunter2")


def test_fields(result):
    assert (result.status, result.ok, result.error) == ("error", False, "ZeroDivisionError")
    assert (result.outcome, result.exit_code, result.signal) == ("exited", 1, None)
    assert (result.stdout, result.raw_stdout) == ("[REDACTED]\n", b"\x1b[1mhunter2\n")
    assert result.removed == {"sequences": 1, "secrets": 1}
    assert result.files == {"plot": b"\x89PNG\r\n\x1a\n" + bytes(5000)}
    assert result.files.media_type("plot") == "image/png"
    assert result.usage.memory_bytes > 2**20
    assert "seccomp" in result.isolation


def test_signal(box):
    result = box.run("kill -TERM $$", "bash")
    assert (result.outcome, result.exit_code, result.signal) == ("signaled", None, signal.SIGTERM)


def test_to_dict_is_what_the_command_prints(result):
    ours, theirs = result.to_dict(), run(BUSY, secret="hunter2", python=sys.executable)
    assert json.loads(json.dumps(ours)) == ours
    assert ours.pop("usage").keys() == theirs.pop("usage").keys()
    assert ours == theirs


def test_printing_shows_no_secret_escape_or_file_contents(result, box):
    assert "hunter2" not in f"{result} {result!r}"
    assert "files={'plot': <5008 bytes>}" in str(result)
    assert str(
        box.run(r"printf '\033[2J'; touch $'\033\377'", "bash", sanitize=False)
    ).isprintable()


def test_pickling_and_copying(result):
    for twin in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert twin == result
        assert isinstance(twin.files, Files)
    assert dataclasses.asdict(result)["files"] == result.files


@pytest.mark.skipif(sys.version_info < (3, 10), reason="Python 3.9 cannot evaluate `X | None`")
def test_annotations_resolve_for_frameworks_that_read_them():
    assert typing.get_type_hints(libsandbox.Result)["files"] is Files
    assert typing.get_type_hints(Sandbox.run)["return"] is libsandbox.Result


def test_exceptions_cross_processes():
    with pytest.raises(ArgumentError) as caught:
        Sandbox(memory="lots")
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (type(twin), twin.errno, str(twin)) == (ArgumentError, 22, caught.value.strerror)
    assert isinstance(twin, SandboxError) and isinstance(twin, ValueError)


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_sandbox_is_never_duplicated(box, duplicate):
    with pytest.raises(TypeError, match="create one in each process"):
        duplicate(box)


@pytest.mark.parametrize("sanitize", [True, False])
def test_streamed_pieces_join_to_the_result(box, sanitize):
    pieces = {"stdout": "", "stderr": ""}

    def take(stream, text):
        pieces[stream] += text

    code = r"printf 'a\0\303'; sleep 0.05; printf '\251\342\202'; echo b >&2"
    result = box.run(code, "bash", sanitize=sanitize, on_output=take)
    assert pieces == {"stdout": result.stdout, "stderr": "b\n"}
    assert result.stdout == ("aé\ufffd" if sanitize else "a\0é\ufffd")


def test_events_reach_the_callback_and_the_result():
    seen = []
    result = libsandbox.run("/bin/true", "bash", monitor="strict", on_event=seen.append)
    assert result.outcome == "violation"
    assert tuple(seen) == result.events
    assert isinstance(seen[-1], Event) and seen[-1].action == "killed"


def test_save(box, tmp_path):
    files = box.run("mkdir -p a/b; echo 1 >a/b/c; : >empty", "bash").files
    out = tmp_path / "new" / "out"
    assert files.save(str(out)) == [out / "a/b/c", out / "empty"]
    assert (out / "a/b/c").read_text() == "1\n"
    assert (out / "empty").read_text() == ""


def test_save_replaces_nothing_unless_told_to(tmp_path):
    (tmp_path / "b").write_text("mine")
    files = Files(a=b"new", b=b"new")
    with pytest.raises(FileExistsError, match="overwrite"):
        files.save(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "mine"}
    files.save(tmp_path, overwrite=True)
    assert (tmp_path / "b").read_text() == "new"


def test_save_follows_no_link(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    out.mkdir()
    outside.mkdir()
    (outside / "kept").write_text("mine")
    (out / "folder").symlink_to(outside)
    (out / "soft").symlink_to(outside / "kept")
    os.link(outside / "kept", out / "hard")
    with pytest.raises(NotADirectoryError, match="out/folder/kept"):
        Files({"folder/kept": b"new"}).save(out, overwrite=True)
    Files(soft=b"new", hard=b"new").save(out, overwrite=True)
    assert (outside / "kept").read_text() == "mine"
    assert (out / "soft").read_text() == (out / "hard").read_text() == "new"


@pytest.mark.parametrize("name", ["../a", "a/../../b", "{}/a", ""])
def test_save_refuses_a_name_that_leads_out(tmp_path, name):
    with pytest.raises(ArgumentError, match="relative name"):
        Files({name.format(tmp_path): b""}).save(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []

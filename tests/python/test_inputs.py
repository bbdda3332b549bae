"""Options, code, stdin and files, in the forms that Python programs hold them."""

import array
import errno
import gzip
import io
import os
import re
from datetime import timedelta
from pathlib import Path

import libsandbox
import pytest
from command import sbx
from libsandbox import ArgumentError, Sandbox, SandboxError


def test_keywords_are_the_librarys_options():
    table = sbx("run", "--help").stdout.decode().partition("\nOptions")[2]
    flags = re.findall(r"^  --([a-z-]+)", table, re.MULTILINE)
    assert list(libsandbox.options()) == [flag.replace("-", "_") for flag in flags]
    option = libsandbox.options()["timeout"]
    assert (option.kind, option.default, option.scope) == ("time", "30s", "limit")


@pytest.mark.parametrize("timeout", [0.05, 5e-2, "50ms", timedelta(milliseconds=50)])
def test_forms_of_a_time(box, timeout):
    result = box.run("sleep 20", "bash", timeout=timeout)
    assert (result.outcome, result.error, result.exit_code) == ("timeout", "Timeout", None)
    assert result.usage.wall_ms >= 50


@pytest.mark.parametrize("size", [100, 100.0, 1e2, "100", "100 B"])
def test_forms_of_a_size(box, size):
    assert not box.run(["head", "-c100", "/dev/zero"], output=size).truncated
    assert box.run(["head", "-c101", "/dev/zero"], output=size).truncated


def test_keys_from_a_settings_file_may_keep_their_hyphens(box):
    assert box.run(["touch", "a"], **{"max-files": 0}).files_omitted == 1


def test_none_leaves_a_limit_in_force():
    with Sandbox(timeout=0.05, memory=None) as box:
        assert box.run("sleep 20", "bash", timeout=None).outcome == "timeout"
        with pytest.raises(SandboxError, match="may only lower") as caught:
            box.run("", timeout="none")
    assert caught.value.errno == errno.EPERM


@pytest.mark.parametrize("env", [{"A": "é=1"}, ["A=é=1"], "A=é=1", {b"A": Path("é=1")}])
def test_forms_of_the_environment(box, env):
    assert box.run("echo $A", "bash", env=env).stdout == "é=1\n"


def test_forms_of_a_mount(tmp_path):
    (tmp_path / "a").write_text("shown")
    for read, folder in [
        (tmp_path, tmp_path),
        (str(tmp_path), tmp_path),
        (bytes(tmp_path), tmp_path),
        (tmp_path.glob("*"), tmp_path),
        ({tmp_path: "/data"}, "/data"),
    ]:
        tmp_path.chmod(0o755)
        assert libsandbox.run(["cat", Path(folder, "a")], read=read).stdout == "shown"


def test_one_secret_is_not_a_list_of_letters(box):
    assert box.run("echo hunter2 hut", "bash", secret="hunter2").stdout == "[REDACTED] hut\n"


def test_schema_as_a_mapping_or_a_file(box, tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "integer"}')
    for schema in {"type": "integer"}, tmp_path / "schema.json":
        assert box.run("echo 1", "bash", schema=schema).ok
        assert box.run("echo []", "bash", schema=schema).error == "InvalidOutput"


def test_keywords_override_a_policy_file(tmp_path):
    (tmp_path / "policy").write_text("env = A=file\noutput = 1\n")
    result = libsandbox.run("echo $A", "bash", policy=tmp_path / "policy", output="1K")
    assert result.stdout == "file\n"


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"timeuot": 5}, ArgumentError, "unknown option 'timeuot'; the options are timeout, "),
        ({"timeuot": None}, ArgumentError, "unknown option"),
        ({"memory": "lots"}, ArgumentError, "^memory: bad value 'lots': expected a size"),
        ({"memory": 256}, ArgumentError, "from 4M"),
        ({"memory": timedelta(1)}, TypeError, "memory: expected a size, not timedelta"),
        ({"timeout": -1}, ArgumentError, "timeout: bad value"),
        ({"timeout": 0}, ArgumentError, "timeout: bad value '0'"),
        ({"timeout": True}, ArgumentError, "timeout: bad value"),
        ({"timeout": float("nan")}, ArgumentError, "timeout: bad value"),
        ({"timeout": [1, 2]}, TypeError, "timeout: expected a time, not list"),
        ({"secret": "a\0b"}, ArgumentError, "secret: it holds a NUL"),
        ({"secret": [None]}, TypeError, "secret: expected str"),
        ({"secret": {"KEY": "value"}}, TypeError, "secret: expected str"),
        ({"env": {"A": None}}, TypeError, r"env\['A'\]: expected str"),
        ({"env": {"A=B": "c"}}, ArgumentError, "cannot hold '='"),
        ({"read": "/no/such/folder"}, SandboxError, "/no/such/folder"),
        ({"policy": "/no/such/file"}, SandboxError, "/no/such/file"),
        ({"python": "/no/such/python"}, SandboxError, "no interpreter at /no/such/python"),
    ],
)
def test_bad_option(options, kind, message):
    with pytest.raises(kind, match=message):
        Sandbox(**options)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"language": "cobol"}, ArgumentError, "unknown language 'cobol'"),
        ({"code": None}, TypeError, "code: expected str or bytes, not NoneType"),
        ({"code": 5}, TypeError, "code: expected str or bytes, not int"),
        ({"code": []}, ArgumentError, "names no program"),
        ({"code": ["no-such-program"]}, SandboxError, "no-such-program"),
        ({"code": bytes(2**25 + 1)}, ArgumentError, "past the limit of 32 MiB"),
        ({"args": ["a\0"]}, ArgumentError, "NUL"),
        ({"stdin": True}, TypeError, "stdin: expected"),
        ({"stdin": 987}, SandboxError, "stdin: fd 987"),
        ({"stdin": 2**32}, SandboxError, "stdin: fd"),
        ({"files": {"../a": ""}}, ArgumentError, r"\.\./a"),
        ({"files": {"a": 3}}, TypeError, r"files\['a'\]: expected"),
        ({"files": {"a": "", "a/b": ""}}, SandboxError, "clashes"),
        ({"files": ["/no/such/file"]}, FileNotFoundError, "/no/such/file"),
        ({"read": "/usr"}, SandboxError, "set it on the handle"),
    ],
)
def test_bad_run_leaves_the_sandbox_usable(box, arguments, kind, message):
    with pytest.raises(kind, match=message):
        box.run(**{"code": "", **arguments})
    assert box.run(["true"]).ok


def test_code_arguments_and_languages(box):
    assert box.run(b"print('\xc3\xa9')").stdout == "é\n"
    assert box.run("\ufeffprint(1)\r\nprint(2)\r\n").stdout == "1\n2\n"
    assert box.run("").ok
    assert box.run("console.log(1 + 2)", "JS").stdout == "3\n"
    assert box.run('printf "<%s>" "$@"', "sh", args=["a b", Path("c")]).stdout == "<a b><c>"
    assert box.run(("printf", "<%s>", "$HOME"), args="one word").stdout == "<$HOME><one word>"


@pytest.mark.parametrize(
    "make",
    [
        lambda: "é\0",
        lambda: b"\xc3\xa9\0",
        lambda: bytearray(b"\xc3\xa9\0"),
        lambda: memoryview(b"\xc3-\xa9-\0")[::2],
        lambda: array.array("B", b"\xc3\xa9\0"),
        lambda: io.StringIO("é\0"),
        lambda: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(b"\xc3\xa9\0"))),
    ],
)
def test_forms_of_content(box, make):
    assert box.run(["cat", "-", "a"], stdin=make(), files={"a": make()}).raw_stdout == (
        b"\xc3\xa9\0" * 2
    )


def test_stdin_from_an_fd_is_passed_on_as_it_arrives(box):
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb", buffering=0) as pipe:
        result = box.run(
            "printf '?'; read -r answer; printf $answer",
            "bash",
            stdin=reader,
            on_output=lambda *_: pipe.write(b"yes\n"),
        )
    assert result.stdout == "?yes"


def test_files_from_paths(box, tmp_path):
    tool = tmp_path / "tool"
    tool.write_text("#!/bin/sh\necho ran\n")
    tool.chmod(0o755)
    for files in [tool], [str(tool)], tool, str(tool), {Path("tool"): tool}:
        assert box.run(["./tool"], files=files).stdout == "ran\n"
    assert box.run(["cat"], stdin=tool).stdout == tool.read_text()


def test_one_runs_files_feed_the_next(box):
    first = box.run("mkdir out; echo 1 >out/a", "bash")
    assert box.run(["cat", "out/a"], files=first.files).stdout == "1\n"
    assert not box.run(["cat", "out/a"]).ok

"""`sbx sanitize`, as a shell user meets it."""

import base64
import json
import os
import random
import select
import subprocess
import urllib.parse

import pytest
from command import SBX, slow

SECRET = "c0rrect horse/battery+stäple?>~"
SCHEMA = '{\n"properties": {"n": {"type": "integer"}},\n"required": ["n"]\n}\n'


@pytest.fixture
def schema(tmp_path):
    def write(text=SCHEMA):
        path = tmp_path / "schema.json"
        path.write_bytes(text.encode())
        return ["--schema", path]

    return write


@pytest.mark.parametrize(
    "arguments, data, expected",
    [
        ([], b"", ""),
        ([], b"\xef\xbb\xbf\x1b[1ma\x1b[0m\0\r\n\xff\xe2\x80", "a\n\ufffd\ufffd"),
        (["--for=JSON"], "a\n", '"a\\n"'),
        (["--secret", "one", "--secret", "-two"], "one -two", "[REDACTED] [REDACTED]"),
        (["--redact-tokens"], "ghp_" + "a1" * 18, "[REDACTED]"),
        (["--collapse-progress", "--limit", "4"], "1%\r2%\r100%\n", "100%"),
        (["--collapse-progress", "on"], "1\r2\n", "2\n"),
        (["--collapse-progress=off"], "1\r2\n", "1\n2\n"),
        (["--sanitize", "off"], "\x1b[1m\0\r", "\x1b[1m\0\r"),
    ],
)
def test_filters_as_the_options_say(sanitize, arguments, data, expected):
    done = sanitize(data, *arguments)
    assert (done.stdout.decode(), done.stderr) == (expected, b"")


def test_invalid_utf8_is_replaced_as_python_does(sanitize):
    data = bytes(
        random.Random(2).choices(b"a\x80\x8f\x90\xa0\xbf\xc0\xc3\xe0\xed\xf0\xf4", k=10**5)
    )
    assert sanitize(data).stdout.decode() == data.decode(errors="replace")


def test_secret_may_come_from_the_environment(sanitize):
    done = sanitize(f"<{SECRET}>", "--secret-env", "KEY", env={"KEY": SECRET})
    assert done.stdout == b"<[REDACTED]>"


@pytest.mark.parametrize(
    "encode",
    [
        base64.b64encode,
        base64.urlsafe_b64encode,
        base64.encodebytes,
        base64.b16encode,
        lambda data: data.hex(" "),
        urllib.parse.quote,
        urllib.parse.quote_plus,
        lambda data: urllib.parse.quote(base64.b64encode(data)),
        lambda data: json.dumps(data.decode()),
    ],
)
def test_secret_is_found_at_any_offset_of_encoded_data(sanitize, encode):
    for offset in range(0, 60, 7):
        data = encode(b"." * offset + SECRET.encode() + b"...")
        before, _, after = sanitize(data, "--secret", SECRET).stdout.partition(b"[REDACTED]")
        # What the dots alone come to, and the digits that they share with the secret.
        assert len(before + after) <= len(encode(b"." * (offset + 3))) + 8


def test_report_counts_what_was_removed(sanitize):
    done = sanitize("\x1b[1ma\x1b[0m\u202e\U000e0041 key", "--report", "--secret", "key")
    counts = {kind: count for kind, count in json.loads(done.stderr).items() if count}
    assert counts == {"sequences": 2, "bidi": 1, "tags": 1, "secrets": 1}


def test_output_does_not_wait_for_the_end_of_input():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([SBX, "sanitize", "--secret", "hunter2"], **pipes) as process:
        process.stdin.write(b"key: hun")
        assert select.select([process.stdout], [], [], slow(30))[0]
        assert process.stdout.read(100) == b"key: "
        assert process.communicate(b"ter2")[0] == b"[REDACTED]"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--for", "yaml"], "unknown format; use text, log"),
        (["--for"], "--for needs a value"),
        (["--limit", "-1"], "limit: not a whole number"),
        (["--secret", ""], "secret: the value is empty"),
        (["--secret-env", "hunter2"], "no such variable"),
        (["--secrte=hunter2"], "bad option --secrte;"),
        (["-shunter2"], "bad option -s;"),
        (["--secret", "my", "hunter2"], "argument 3 is not an option"),
        (["--redact-tokens", "hunter2"], "not a switch"),
        (["--schema", "a", "--schema", "b"], "given twice"),
        (["--schema", "missing.json"], "open missing.json: No such file"),
        (["--schema", "."], "read .: Is a directory"),
        (["--schema", "/dev/zero"], "larger than 4 MiB"),
    ],
)
def test_bad_arguments_name_the_cause_and_no_secret(sanitize, arguments, message):
    done = sanitize("text", *arguments, status=2)
    assert done.stdout == b""
    assert message in done.stderr.decode()
    assert b"hunter2" not in done.stderr


def test_help_goes_to_standard_output(sanitize):
    assert sanitize("", "--help").stdout.startswith(b"Usage: sbx sanitize")


def test_failure_to_write_is_reported():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([SBX, "sanitize"], input=b"a", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert b"write standard output: No space left" in done.stderr


def test_failure_to_read_is_reported(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    done = subprocess.run([SBX, "sanitize"], stdin=folder, capture_output=True)
    os.close(folder)
    assert done.returncode == 2
    assert b"read standard input: Is a directory" in done.stderr


def test_valid_text_is_written_clean(sanitize, schema):
    assert sanitize('\x1b[1m{"n": 1}\x1b[0m\r\n', *schema()).stdout == b'{"n": 1}\n'


def test_text_is_checked_before_it_is_encoded(sanitize, schema):
    assert sanitize('{"n": 1}', "--for", "shell", *schema()).stdout == b"'{\"n\": 1}'"


@pytest.mark.parametrize(
    "data, message",
    [
        ('{"n": "1"}', 'invalid output at "/n": type:'),
        ("", "the text is empty"),
        ('{"n": 1}\n{"n": 2}', "not one JSON value"),
        ('{"n": 1, "n": 2}', "duplicate key"),
        ('{"n": 1, "n\u200b": 2}', "fitted until it was sanitized"),
        ("[" * 300, "nested more than 256 deep"),
    ],
)
def test_invalid_text_is_withheld(sanitize, schema, data, message):
    done = sanitize(data, *schema(), status=1)
    assert done.stdout == b""
    assert message in done.stderr.decode()


def test_endless_input_is_refused_though_it_would_shrink(schema):
    with open("/dev/zero", "rb") as zeroes:
        done = subprocess.run([SBX, "sanitize", *schema()], stdin=zeroes, capture_output=True)
    assert done.returncode == 1
    assert b"larger than 128 MiB" in done.stderr


def test_mismatch_does_not_quote_a_secret_key(sanitize, schema):
    closed = schema('{"additionalProperties": false}')
    done = sanitize(json.dumps({SECRET: 1}), "--secret", SECRET, *closed, status=1)
    assert b'at "/[REDACTED]"' in done.stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("{", "not JSON"),
        ('{"type": "int"}', 'unusable schema at "/type"'),
        ('{"$ref": "other.json"}', "never fetched"),
        ('{"$ref": "#"}', "cyclic reference"),
        ('{"pattern": "^(a+)+$"}', "the pattern explodes"),
    ],
)
def test_unusable_schema_exits_2(sanitize, schema, text, message):
    done = sanitize('"' + "a" * 50 + '!"', *schema(text), status=2)
    assert done.stdout == b""
    assert message in done.stderr.decode()


def test_schema_saved_on_windows_is_enforced(sanitize, schema):
    arguments = schema("\ufeff" + SCHEMA.replace("\n", "\r\n") + "\r\n")
    sanitize('{"n": 1}', *arguments)
    assert b"required" in sanitize("{}", *arguments, status=1).stderr

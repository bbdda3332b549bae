"""The sanitizer and the validator, through the package."""

import copy

import pytest
from cases import shared_cases
from libsandbox import ArgumentError, Filter, InvalidOutputError, Sanitizer, Schema, sanitize


@pytest.mark.parametrize("case", shared_cases("text"))
def test_shared_case(case):
    assert sanitize(bytes.fromhex(case["input_hex"])) == case["text"]


def test_options():
    assert sanitize("\x1b[1m<b>", "html") == "&lt;b&gt;"
    assert sanitize("hunter2 hut", secret="hunter2") == "[REDACTED] hut"
    assert sanitize("apple pear", secret=["apple", b"pear"]) == "[REDACTED] [REDACTED]"
    assert sanitize("10%\r99%\n", collapse_progress=True) == "99%\n"
    assert sanitize(b"\0\xff", sanitize=False) == "\0\ufffd"
    assert sanitize("a" * 100, limit=10).count("a") < 20


def test_lone_surrogate_is_replaced():
    assert set(sanitize("\ud800")) == {"\ufffd"}


@pytest.mark.parametrize("options", [{"for_": "pdf"}, {"colour": True}, {"secret": "a\0b"}])
def test_bad_option(options):
    with pytest.raises(ArgumentError):
        Sanitizer(**options)


def test_filter_outlives_its_sanitizer_and_sees_across_pieces():
    stream = Filter(Sanitizer(secret="hunter2"))
    text = "".join(stream.write(bytes([byte])) for byte in "é hunter2\x1b[0m".encode())
    assert text + stream.finish() == "é [REDACTED]"
    assert stream.removed == {"sequences": 1, "secrets": 1}
    with pytest.raises(ArgumentError):
        stream.write("more")


def test_native_state_is_never_duplicated():
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.deepcopy(Sanitizer())


@pytest.mark.parametrize("source", [{"items": {"type": "integer"}}, '{"items":{"type":"integer"}}'])
def test_schema(source):
    schema = Schema(source)
    schema.check(b"[1]")
    with pytest.raises(InvalidOutputError, match='"/1"'):
        schema.check('[1, "2"]')


def test_unusable_schema():
    with pytest.raises(ArgumentError, match="/type"):
        Schema({"type": "whole"})

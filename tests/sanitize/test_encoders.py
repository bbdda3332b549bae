"""Each encoder's output, read back by that format's own parser, is the clean text."""

import csv
import io
import json
import random
import re
import subprocess
from xml.etree import ElementTree

import html5lib
import pytest
from markdown_it import MarkdownIt

PIECES = [
    *"\"'`~\\&<>,;=+-@$#!*?%(){}[]| \t\n\r\0\x7f",
    *["\r\n", "\\n", "\\u0041", "''", '""', "\n```\n", "\n   ````\n", "\n~~~\n", "\n\n    "],
    *[
        "</script>",
        "</script ",
        "<!--<script>",
        "-->",
        "]]>",
        "</p>",
        "<b>",
        "&amp;",
        "&#60;",
        "&lt",
    ],
    *["$(echo x)", "`echo x`", "${HOME}", "=1+1", "-5", "word", "\x1b[31m", "\x1b]0;", "\x85"],
    *["\u2028", "\u202e", "\u200d", "\ufffe", "\uffff", "\U0010ffff", "é", "日本", "😀"],
]


@pytest.fixture(scope="module")
def samples(sanitize):
    """Pairs of an input and its clean text."""
    pieces = [piece.encode() for piece in PIECES] + [b"\xff", b"\xe2\x80", b"\xed\xa0\x80"]
    choose = random.Random(1).choices
    inputs = [b"", *pieces, *(b"".join(choose(pieces, k=12)) for _ in range(100))]
    # Longer than one read, and than the start that any encoder holds back.
    inputs.append((b"".join(pieces) + b"\n" + b"plain words " * 2000) * 50)
    return [(data, sanitize(data).stdout.decode()) for data in inputs]


@pytest.fixture
def encode(sanitize):
    return lambda data, form: sanitize(data, "--for", form).stdout.decode()


def parse_html(markup):
    return list(html5lib.parseFragment(markup, namespaceHTMLElements=False))


def parse_csv(field):
    csv.field_size_limit(1 << 30)
    [[before, value, after]] = csv.reader(io.StringIO(f"a,{field},b\r\n", newline=""), strict=True)
    assert (before, after) == ("a", "b")
    return value


def parse_markdown(block):
    tokens = MarkdownIt("commonmark").parse(f"before\n{block}after\n")
    paragraph = ["paragraph_open", "inline", "paragraph_close"]
    assert [token.type for token in tokens] == [*paragraph, "fence", *paragraph]
    assert (tokens[3].info, tokens[5].content) == ("", "after")
    return tokens[3].content


def test_log_is_one_line_and_reversible(samples, encode):
    for data, clean in samples:
        line = encode(data, "log")
        assert line.splitlines() == ([line] if clean else [])
        assert "\t" not in line
        assert line.encode("latin-1", "backslashreplace").decode("unicode_escape") == clean


def test_html_is_text_in_content_and_in_quoted_attributes(samples, encode):
    for data, clean in samples:
        text = encode(data, "html")
        [element] = parse_html(f"<p a=\"{text}\" b='{text}'>{text}</p>")
        assert (element.text or "", len(element), element.tail) == (clean, 0, None)
        assert element.attrib == {"a": clean, "b": clean}


def test_json_is_one_string_also_inside_a_script_element(samples, encode):
    for data, clean in samples:
        literal = encode(data, "json")
        assert json.loads(literal) == clean
        script, after = parse_html(f"<script>{literal}</script><p>after</p>")
        assert (script.text, after.text) == (literal, "after")


def test_xml_is_text_in_content_and_in_attributes(samples, encode):
    for data, clean in samples:
        text = encode(data, "xml")
        legal = re.sub("[\ufffe\uffff]", "\ufffd", clean)
        element = ElementTree.fromstring(f"<p a=\"{text}\" b='{text}'>{text}</p>".encode())
        assert (element.text or "", len(element)) == (legal, 0)
        assert element.attrib == {"a": legal, "b": legal}


def test_csv_is_one_field_and_never_a_formula(samples, encode):
    for data, clean in samples:
        opens_formula = re.match(" *[-=+@\t\n]", clean) and clean != "-5"
        assert parse_csv(encode(data, "csv")) == ("'" + clean if opens_formula else clean)


@pytest.mark.parametrize(
    "formula",
    [
        *["=1+1", "+A1", "-A1", "-2+3", "-1e", "@SUM(A1)", "  =1", "\t=1", "\n=1"],
        *["\uff1d1", "-5\n=1"],
        pytest.param(" " * 600 + "=1", id="far"),
        pytest.param("-" + "1" * 600 + "+A1", id="long"),
    ],
)
def test_csv_formula_stays_text(encode, formula):
    assert parse_csv(encode(formula, "csv")) == "'" + formula
    assert parse_csv(encode("\x1b[1m\u200b" + formula, "csv")) == "'" + formula


@pytest.mark.parametrize("number", ["-5", "-0.25", "+7", "-.5", "-1.5e-10", "42"])
def test_csv_number_stays_a_number(encode, number):
    reader = csv.reader([encode(number, "csv")], quoting=csv.QUOTE_NONNUMERIC)
    assert list(reader) == [[float(number)]]


@pytest.mark.parametrize("number", ["-5\n", "-1,5", "-1,234.50", "-12%", " -3 "])
def test_csv_number_as_programs_print_it_gets_no_apostrophe(encode, number):
    assert parse_csv(encode(number, "csv")) == number


def test_markdown_is_one_code_block(samples, encode):
    for data, clean in samples:
        lines = clean if clean.endswith("\n") or not clean else clean + "\n"
        assert parse_markdown(encode(data, "markdown")) == lines


@pytest.mark.parametrize("size", [3, 254, 255, 1000])
@pytest.mark.parametrize("mark", "`~")
def test_markdown_keeps_a_fence_of_any_length(encode, mark, size):
    text = f"{mark * size}\n# heading\n"
    assert parse_markdown(encode(text, "markdown")) == text


@pytest.mark.parametrize("start", ["~" * 300 + "\n", "x" * (1 << 20) + "\n"], ids=["both", "late"])
def test_markdown_breaks_a_run_that_no_fence_could_hold(encode, start):
    text = start + "`" * 600 + "\n#heading\n"
    assert parse_markdown(encode(text, "markdown")).replace(" ", "") == text


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_shell_is_one_word(samples, encode, shell, tmp_path):
    script = "".join(
        f"set -- {encode(data, 'shell')}; printf '%s:%s\\0' $# \"$1\"\n" for data, _ in samples
    )
    done = subprocess.run(
        [shell], input=script.encode(), capture_output=True, check=True, cwd=tmp_path
    )
    assert done.stdout.decode().split("\0") == [f"1:{clean}" for _, clean in samples] + [""]

"""POST /v1/execute: results, the ceiling, and refusals."""

import base64
import json

import pytest
from server import TOKEN, Server, head, read_answer


@pytest.fixture(scope="module")
def server():
    with Server(secret="hunter2-hunter2", env="SHARED=yes", max_request="4M") as running:
        yield running


@pytest.mark.parametrize("mode", [[], ["--warm"]], ids=["cold", "warm"])
def test_existing_client(mode):
    def client(code, timeout=30):
        result = server.run(code, language="python", timeout=timeout)
        return [result[key] for key in ("status", "stdout", "stderr", "error")]

    with Server(*mode) as server:
        assert client("print(f'Result: {1 + 2}')") == ["success", "Result: 3\n", "", None]
        status, _, stderr, error = client("1/0")
        assert (status, error) == ("error", "ZeroDivisionError")
        assert "division by zero" in stderr
        timed_out = ["error", "", "Sandbox execution timed out.", "Timeout"]
        assert client("while True: pass", 0.3) == timed_out


@pytest.mark.parametrize(
    ("language", "code"),
    [(None, "print(6 * 7)"), ("JS", "console.log(6 * 7)"), ("sh", "echo $((6 * 7))\r\n")],
)
def test_languages(server, language, code):
    assert server.run(code, language=language)["stdout"] == "42\n"


def test_stdin_and_env_belong_to_one_request(server):
    code = "import os, sys; print(ascii(sys.stdin.read()), os.getenv('A'), os.getenv('SHARED'))"
    given = server.run(code, stdin="é\0x", env={"A": "b=c $(d)"})
    assert given["stdout"] == "'\\xe9\\x00x' b=c $(d) yes\n"
    assert {server.run(code)["stdout"] for _ in range(3)} == {"'' None yes\n"}


def test_files_go_in_and_come_back(server):
    blob = bytes(range(256)) * 4001
    files = [
        {"name": "./data/in.bin", "base64": base64.encodebytes(blob).decode()},
        {"name": "note.txt", "text": "é"},
    ]
    code = "cat data/in.bin note.txt >out.bin; touch empty"
    made = server.run(code, language="bash", files=files)["files"]
    contents = {file["name"]: base64.b64decode(file["base64"], validate=True) for file in made}
    assert contents == {"out.bin": blob + "é".encode(), "empty": b""}
    assert server.run("wc -c <out.bin", language="bash", files=made)["stdout"] == "1024258\n"


def test_schema(server):
    schema = {"type": "object", "properties": {"n": {"multipleOf": 0.1}}}
    assert server.run("print('{\"n\": 0.3}')", schema=schema)["status"] == "success"
    assert server.run("print('{\"n\": 0.35}')", schema=schema)["error"] == "InvalidOutput"


def test_request_cannot_replace_the_servers_schema():
    with Server(schema_json='{"type": "array"}') as server:
        assert server.post({"code": "print(1)", "schema": True}).status_code == 403
        assert server.run("print(1)")["error"] == "InvalidOutput"


def test_output_is_cleaned_and_redacted(server):
    assert server.run("print('\\x1b[31mhunter2-' + 'hunter2')")["stdout"] == "[REDACTED]\n"


def test_lowered_limits_hold(server):
    flood = "x = b'x' * (200 << 20); import time; time.sleep(0.5)"
    assert server.run(flood, limits={"memory": "64M"})["error"] == "MemoryLimit"
    assert server.run(flood)["status"] == "success"
    assert server.run("print('x' * 5000)", limits={"output": 1000})["truncated"]
    shorter = server.run("while 1: pass", timeout=0.2, limits={"timeout": "200s"})
    assert shorter["error"] == "Timeout"


def test_timeout_has_headroom_only_if_the_server_sets_none(server):
    assert server.run("", timeout=300)["status"] == "success"
    with Server(timeout="500ms") as strict:
        assert strict.post({"code": "", "timeout": 0.6}).status_code == 403
        assert strict.run("import time; time.sleep(5)")["error"] == "Timeout"


REFUSED = [
    (400, "code", {"code": None}),
    (400, "code", {"code": 5}),
    (400, "language", {"language": "cobol"}),
    (400, "language", {"language": "python\0x"}),
    (400, "language", {"language": ["python"]}),
    (400, "timeout", {"timeout": "30"}),
    (400, "timeout", {"timeout": True}),
    (400, "timeout", {"timeout": 0}),
    (400, "timeout", {"timeout": -1}),
    (400, "stdin", {"stdin": 1}),
    (400, "stream", {"stream": "yes"}),
    (400, "env", {"env": ["A=b"]}),
    (400, "env.A", {"env": {"A": 1}}),
    (400, "env.A", {"env": {"A": "b\0c"}}),
    (400, "env.A=B", {"env": {"A=B": "c"}}),
    (400, "files", {"files": {"a": "b"}}),
    (400, "files[0]", {"files": [{"name": "a"}]}),
    (400, "files[0]", {"files": [{"name": "a", "base64": "not base64!"}]}),
    (400, "files[0]", {"files": [{"name": "../a", "text": ""}]}),
    (400, "files[0]", {"files": [{"name": "/a", "text": ""}]}),
    (400, "files[0].name", {"files": [{"name": "a\0b", "text": ""}]}),
    (400, "files[0].path", {"files": [{"name": "a", "path": "/host/file"}]}),
    (409, "files[1]", {"files": [{"name": "a", "text": ""}, {"name": "a/b", "text": ""}]}),
    (400, "schema", {"schema": "/host/schema.json"}),
    (400, "schema", {"schema": {"type": 5}}),
    (400, "schema", {"schema": {"type": 5}, "stream": True}),
    (400, "allow", {"allow": "fixture.test:80"}),
    (403, "allow[0]", {"allow": ["fixture.test:80"]}),
    (400, "limits", {"limits": []}),
    (400, "limits.memory", {"limits": {"memory": "lots"}}),
    (400, "limits.memory", {"limits": {"memory": -1}}),
    (400, "limits.processes", {"limits": {"processes": 1.5}}),
    (403, "timeout", {"timeout": 300.5}),
    (403, "timeout", {"timeout": 1e300}),
    (403, "timeout", {"timeout": 10**30}),
    (403, "limits.timeout", {"limits": {"timeout": "none"}}),
    (403, "limits.TIMEOUT", {"limits": {"TIMEOUT": 301}}),
    (403, "limits.memory", {"limits": {"memory": "513M"}}),
    (403, "limits.memory", {"limits": {"memory": 64}}),
    (403, "limits.processes", {"limits": {"processes": 129}}),
    (403, "limits.cpus", {"limits": {"cpus": 1.5}}),
    (403, "limits.max_file_bytes", {"limits": {"max_file_bytes": "1G"}}),
    (413, None, {"files": [{"name": "a", "text": "x" * 300_000}], "limits": {"disk": "64K"}}),
]


@pytest.mark.parametrize(("status", "field", "fields"), REFUSED, ids=lambda v: ascii(v)[:50])
def test_refusal_names_the_field(server, status, field, fields):
    answer = server.post({"code": "print(1)"} | fields)
    assert (answer.status_code, answer.json()["field"]) == (status, field), answer.text
    assert answer.json()["message"].startswith(field or "")
    assert server.metric("sbx_running") == 0


@pytest.mark.parametrize(
    "key",
    [
        "read",
        "write",
        "python",
        "node",
        "provider",
        "cgroup",
        "audit-log",
        "monitor",
        "session",
        "sanitize",
        "secret",
        "redact-tokens",
        "schema-json",
        "schema",
    ],
)
def test_only_limits_can_be_set(server, key):
    for fields in ({key: "off"}, {"limits": {key: "off"}}):
        for body, path in (({"code": ""} | fields, "/v1/execute"), (fields, "/v1/sessions")):
            answer = server.post(body, path)
            assert answer.status_code == 400
            assert answer.json()["field"].endswith(key)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b'{"code": "1", "code": "2"}',
        b'{"code": "\xff"}',
        b'{"code": "\\ud800"}',
        b'{"code": "", "' + "é".encode() * 200 + b'\\u001b[2J": 1}',
        b"[" * 100_000,
        '{"code": ""}'.encode("utf-16"),
    ],
    ids=lambda body: ascii(body[:30]),
)
def test_bad_json(server, body):
    answer = server.call("POST", "/v1/execute", data=body)
    assert (answer.status_code, answer.json()["error"]) == (400, "BadRequest")
    assert "\x1b" not in answer.json()["message"]


def test_body_as_an_editor_saves_it(server):
    body = b'\xef\xbb\xbf{\r\n"code": "print(1)"\r\n}\r\n\r\n'
    assert server.call("POST", "/v1/execute", data=body).json()["stdout"] == "1\n"


def test_size_limit(server):
    def body(size):
        return json.dumps({"code": ""}).encode().ljust(size)

    def status(data):
        return server.call("POST", "/v1/execute", data=data).status_code

    assert status(body(4 << 20)) == status(iter([body(4 << 20)])) == 200
    assert status(body((4 << 20) + 1)) == status(iter([body(5 << 20)])) == 413
    assert status(body(40 << 20)) == 413
    assert status(b'{"code": "", "schema": {"enum": [' + b"{}," * 300_000 + b"0]}}") == 413
    assert server.run("#" + '\\",{[' * 300_000)["status"] == "success"
    assert read_answer(server.connect(head(1 << 40)))[0] == 413


@pytest.mark.parametrize(
    "token", [None, "wrong", TOKEN[:-1], TOKEN + "x", TOKEN * 2, TOKEN.upper()]
)
def test_wrong_token(server, token):
    for method, path in [
        ("POST", "/v1/execute"),
        ("POST", "/run_code"),
        ("POST", "/v1/sessions"),
        ("DELETE", "/v1/sessions/1"),
        ("GET", "/metrics"),
    ]:
        answer = server.call(method, path, token)
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.post({"code": ""}, token=None, auth=("x", token or "")).status_code == 401


def test_token_is_checked_before_the_body(server):
    assert read_answer(server.connect(head(1000, token="wrong")))[0] == 401


def test_other_paths_and_methods(server):
    assert server.call("GET", "/healthz", token=None).json() == {"status": "ok"}
    assert server.call("HEAD", "/healthz", token=None).status_code == 200
    assert server.call("GET", "/healthz", token=None, data="x").status_code == 413
    assert server.call("GET", "/v1/nothing").status_code == 404
    wrong = server.call("GET", "/v1/execute")
    assert (wrong.status_code, wrong.headers["Allow"]) == (405, "POST")


def test_metrics():
    with Server() as server:
        server.run("print(1)")
        server.run("while 1: pass", timeout=0.15)
        server.post({})
        assert server.metric("sbx_requests_total", route="/v1/execute", code="200") == 2
        assert server.metric("sbx_requests_total", route="/v1/execute", code="400") == 1
        assert server.metric("sbx_runs_total", outcome="timeout") == 1
        assert server.metric("sbx_run_seconds_bucket", le="0.1") <= 1
        assert server.metric("sbx_run_seconds_bucket", le="+Inf") == 2
        assert server.metric("sbx_run_seconds_sum") >= 0.15

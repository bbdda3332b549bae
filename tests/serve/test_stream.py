"""Output as server-sent events."""

import json

import pytest
from server import SLEEP, Server, eventually


@pytest.fixture(scope="module")
def server():
    with Server(secret="hunter2-hunter2", workers=1) as running:
        yield running


def events(answer):
    assert answer.headers["Content-Type"].startswith("text/event-stream"), answer.text
    pending = b""
    for chunk in answer.iter_content(None):
        *blocks, pending = (pending + chunk).split(b"\n\n")
        for block in blocks:
            if not block.startswith(b":"):
                name, data = block.decode().split("\n")
                yield name.removeprefix("event: "), json.loads(data.removeprefix("data: "))
    assert pending == b""


def text(seen, stream):
    return "".join(data["text"] for name, data in seen if name == stream)


def test_output_arrives_while_the_program_runs(server):
    body = {"code": "echo first; sleep 100", "language": "bash"}
    with server.post(body, headers={"Accept": "text/event-stream"}, stream=True) as answer:
        stream = events(answer)
        assert next(stream) == ("stdout", {"text": "first\n"})
        eventually(lambda: "sleep" in server.programs())
    server.await_metric("sbx_runs_total", 1, outcome="cancelled")
    assert "sleep" not in server.programs()


def test_pieces_join_to_the_result(server):
    code = """
import sys, time
for i in range(3000):
    print(i, 'é\\n\\nevent: result\\ndata: {}')
sys.stdout.write('hunter2-'); time.sleep(0.05); print('hunter2')
open('made', 'w').write('hi')
1/0
"""
    *seen, (last, result) = events(server.post({"code": code, "stream": True}, stream=True))
    assert (last, result["error"]) == ("result", "ZeroDivisionError")
    assert text(seen, "stdout") == result["stdout"]
    assert text(seen, "stderr") == result["stderr"]
    assert result["stdout"].endswith("[REDACTED]\n")
    assert result["files"][0]["base64"] == "aGk="


def test_raw_output_is_mended_as_in_the_result():
    code = """
import os, time
for piece in b'\\x1b[1m\\0\\xe2', b'\\x82', b'\\xac\\xff\\xe2x', b'\\xf0\\x9f':
    os.write(1, piece); time.sleep(0.05)
"""
    with Server(sanitize="off") as server:
        *seen, (_, result) = events(server.post({"code": code, "stream": True}, stream=True))
    assert text(seen, "stdout") == result["stdout"] == "\x1b[1m\0€\ufffd\ufffdx\ufffd\ufffd"


def test_monitor_events_are_streamed(server):
    body = {"code": "import ctypes; ctypes.CDLL(None).unshare(0x10000000)", "stream": True}
    *seen, (_, result) = events(server.post(body, stream=True))
    streamed = [data["detail"] for name, data in seen if name == "event"]
    assert streamed == [event["detail"] for event in result["events"]] != []


def test_failure_after_the_start_is_an_event(server):
    big = [{"name": "a", "text": "x" * 300_000}]
    body = SLEEP | {"files": big, "limits": {"disk": "64K"}, "stream": True}
    [(name, data)] = events(server.post(body, stream=True))
    assert (name, data["error"]) == ("error", "TooLarge")


def test_cell_streams(server):
    *seen, (_, result) = events(
        server.post({"code": "print(1); 2", "stream": True}, server.session())
    )
    assert (text(seen, "stdout"), result["value"]) == ("1\n", "2")


def test_client_that_does_not_read_holds_no_worker():
    with Server(workers=1, output="16M") as server:
        server.begin({"code": "yes | head -c 15000000", "language": "bash", "stream": True})
        server.await_metric("sbx_runs_total", 1, outcome="exited")
        assert server.run("print(1)")["stdout"] == "1\n"

"""The OpenAPI document is true of the server."""

import re
import subprocess
import sys

import pytest
from command import sbx, slow
from server import TOKEN, Server, environment


@pytest.fixture(scope="module")
def server():
    with Server("--warm", max_sessions=200) as running:
        yield running


def test_schemathesis(server, tmp_path):
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", server.url + "/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--checks", "all"),
        *("--max-examples", "15", "--seed", "1", "--no-color"),
    ]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=environment(None),
        capture_output=True,
        text=True,
        timeout=slow(500),
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert server.metric("sbx_requests_total", route="/v1/sessions/{id}/execute", code="200") > 0


def test_document_lists_every_limit_and_result_field(server):
    schemas = server.call("GET", "/openapi.json", token=None).json()["components"]["schemas"]
    options = re.findall(r"^  --([a-z-]+)", sbx("run", "--help").stdout.decode(), re.MULTILINE)
    limits = {
        key
        for key in options
        if "not a limit" not in server.post({"code": "", "limits": {key: []}}).text
    }
    assert limits == set(schemas["Limits"]["properties"])
    assert set(server.run("")) == set(schemas["Result"]["properties"])

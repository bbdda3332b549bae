"""Harmless programs behave as they do outside a sandbox."""

import json

import pytest
from command import SHARED, run, slow

CASES = SHARED / "cases" / "ordinary.jsonl"


def shared_cases():
    if not CASES.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no shared test data"))]
    cases = map(json.loads, CASES.read_text().splitlines())
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.parametrize("case", shared_cases())
def test_shared_case(case):
    stdin = case.get("stdin", "").encode() * case.get("stdin_repeat", 1)
    timeout = slow(case.get("timeout", 30))
    result = run(case["code"], case["language"], stdin=stdin, timeout=timeout)
    result["files"] = [file["name"] for file in result["files"]]
    assert {key: result[key] for key in case["expect"]} == case["expect"], result
    assert [event for event in result["events"] if event["action"] != "noted"] == []

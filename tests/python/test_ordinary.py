"""The ordinary programs that the command is tested on, one after another in one Sandbox."""

import pytest
from cases import shared_cases
from command import slow


@pytest.mark.parametrize("case", shared_cases("ordinary"))
def test_shared_case(box, case):
    stdin = case.get("stdin", "") * case.get("stdin_repeat", 1)
    timeout = slow(case.get("timeout", 30))
    result = box.run(case["code"], case["language"], stdin=stdin, timeout=timeout)
    found = {**vars(result), "files": list(result.files)}
    assert {key: found[key] for key in case["expect"]} == case["expect"], result

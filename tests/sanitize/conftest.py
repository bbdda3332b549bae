import os

import pytest
from command import sbx


@pytest.fixture(scope="session")
def sanitize():
    """Runs `sbx sanitize` on bytes or text, and checks its exit status."""

    def run(data, *arguments, status=0, env=None):
        data = data.encode() if isinstance(data, str) else data
        done = sbx("sanitize", *arguments, stdin=data, env={**os.environ, **(env or {})})
        assert done.returncode == status, done.stderr
        return done

    return run

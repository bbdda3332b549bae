import pytest
from command import slow
from host import Beacon


@pytest.fixture(scope="module")
def box():
    from libsandbox import Sandbox

    with Sandbox(timeout=slow(60)) as shared:
        yield shared


@pytest.fixture
def beacon(tmp_path):
    return Beacon(tmp_path)

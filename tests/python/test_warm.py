"""Warm runs and sessions, through the package."""

import asyncio
import sys

import pytest
from command import slow
from host import FOREVER, script
from libsandbox import Sandbox, SandboxError


@pytest.fixture
def session():
    with Sandbox(session=True, timeout=slow(60)) as box:
        assert box.run("x = 41").ok
        yield box


def test_preloaded_module_is_there_and_runs_share_nothing():
    code = "import sys; print(sys.executable, hasattr(sys.modules['decimal'], 'mark'))\n"
    with Sandbox(warm=True, preload=["decimal", "json"]) as box:
        for _ in range(2):
            result = box.run(code + "sys.modules['decimal'].mark = 1")
            assert (result.stdout, result.stderr) == (f"{sys.executable} False\n", "")


def test_preload_that_fails_is_an_exception():
    with pytest.raises(SandboxError, match="no_such_module"):
        Sandbox(warm=True, preload="no_such_module")


def test_warm_run_takes_inputs_and_streams():
    pieces = []
    with Sandbox(warm=True) as box:
        result = box.run(
            "import sys; print(input(), sys.argv[1], open('a').read()); open('b', 'w').write('4')",
            stdin="1",
            args=["2"],
            files={"a": "3"},
            on_output=lambda _, text: pieces.append(text),
        )
    assert ("".join(pieces), result.files) == ("1 2 3\n", {"b": b"4"})


def test_session_keeps_variables_and_gives_values(session):
    result = session.run("x + 1")
    assert (result.value, result.state_lost) == ("42", False)
    assert session.run("1 / 0").error == "ZeroDivisionError"
    assert session.run("print(x)").value is None


def test_session_says_when_its_state_is_lost(session):
    assert session.run("import os; os._exit(1)").state_lost
    assert session.run("x").error == "NameError"


def test_session_outlasts_a_timeout_a_failing_callback_and_a_cancelled_task(session):
    async def cancel():
        started = asyncio.Event()
        task = asyncio.create_task(session.arun(FOREVER, on_output=lambda *_: started.set()))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])

    assert session.run(FOREVER, timeout=slow(0.2)).outcome == "timeout"
    with pytest.raises(ZeroDivisionError):
        session.run(FOREVER, on_output=lambda *_: 1 / 0)
    asyncio.run(cancel())
    assert session.run("x").value == "41"


def test_state_lost_by_an_abandoned_run_is_reported_by_the_next(session):
    stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n" + FOREVER
    with pytest.raises(ZeroDivisionError):
        session.run(stubborn, on_output=lambda *_: 1 / 0)
    result = session.run("x")
    assert (result.error, result.state_lost) == ("NameError", True)
    assert not session.run("1").state_lost


def test_state_lost_by_ctrl_c_is_reported_by_the_next_run():
    source = """
        import signal
        from libsandbox import Sandbox

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with Sandbox(session=True) as box:
            box.run("import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN)")
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                box.run("time.sleep(600)")
            except KeyboardInterrupt:
                print([box.run("1").state_lost for _ in range(2)])
    """
    assert script(source) == "[True, False]\n"


def test_awaited_cells_run_in_order(session):
    async def cells():
        return await asyncio.gather(*(session.arun("x += 1; x") for _ in range(20)))

    assert [int(result.value) for result in asyncio.run(cells())] == list(range(42, 62))

"""Threads that share a Sandbox, callbacks that misbehave, and signals."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from command import slow
from host import FOREVER, children, script, wait_until
from libsandbox import Sandbox, SandboxError


def test_each_thread_gets_its_own_result_and_output(box):
    def echo(number):
        pieces = []
        take = (
            (lambda _, text: pieces.append((threading.get_ident(), text))) if number % 2 else None
        )
        result = box.run(["echo", str(number)], on_output=take)
        assert pieces == [(threading.get_ident(), result.stdout)] * (number % 2)
        return int(result.stdout)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, range(48))) == list(range(48))


def test_other_threads_go_on_and_can_cancel(beacon):
    with ThreadPoolExecutor() as pool, Sandbox(**beacon.options) as box:
        running = pool.submit(box.run, beacon.code)
        beacon.wait()
        assert beacon.is_alive()
        box.cancel()
        assert running.result(slow(20)).outcome == "cancelled"
        assert not beacon.is_alive()
        box.cancel()
        assert box.run(["true"]).ok


def test_close_ends_the_run_and_turns_away_those_waiting(beacon):
    before = children()
    with ThreadPoolExecutor() as pool, Sandbox(**beacon.options) as box:
        running = pool.submit(box.run, beacon.code)
        beacon.wait()
        waiting = [pool.submit(box.run, FOREVER, on_output=take) for take in (None, print)]
        box.close()
        assert children() == before
        assert running.result(slow(20)).outcome == "cancelled"
        assert [each.exception(slow(20)).errno for each in waiting] == [errno.EBADF] * 2


def test_exception_in_a_callback_ends_the_run_and_is_raised(beacon):
    def fail(*_):
        beacon.wait()
        raise LookupError("mine")

    with Sandbox(**beacon.options) as box:
        with pytest.raises(LookupError, match="mine"):
            box.run("print(1)\n" + beacon.code, on_output=fail)
        assert not beacon.is_alive()
        assert box.run("echo 1", "bash").stdout == "1\n"


def test_failing_callback_never_cancels_another_threads_run(box):
    def work(number):
        if number % 2:
            return box.run(["true"]).outcome
        with pytest.raises(ZeroDivisionError):
            box.run(["echo"], on_output=lambda *_: 1 / 0)
        return "exited"

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(80))) == {"exited"}


def test_callback_may_run_cancel_and_close():
    with Sandbox() as box:
        inner = []
        box.run(["echo"], on_output=lambda *_: inner.append(box.run(["echo", "inner"]).stdout))
        assert inner == ["inner\n"]
        assert box.run(FOREVER, on_output=lambda *_: box.cancel()).outcome == "cancelled"
        assert box.run(FOREVER, on_output=lambda *_: box.close()).outcome == "cancelled"
        with pytest.raises(SandboxError, match="closed"):
            box.run("")


def test_async_callback_needs_arun(box):
    async def take(*_):
        pass

    with pytest.raises(TypeError, match="use arun"):
        box.run(FOREVER, on_output=take)


def test_no_thread_is_left_behind(box):
    assert box.run(["echo"], on_output=lambda *_: None).ok
    wait_until(lambda: threading.active_count() == 1)


@pytest.mark.parametrize("on_output", ["None", "print"])
def test_ctrl_c_stops_the_run(beacon, on_output):
    source = f"""
        import os, pathlib, signal, threading
        from host import Beacon
        from libsandbox import Sandbox

        signal.signal(signal.SIGINT, signal.default_int_handler)
        beacon = Beacon(pathlib.Path({str(beacon.path.parent)!r}))
        threading.Thread(target=lambda: (beacon.wait(), os.killpg(0, signal.SIGINT))).start()
        with Sandbox(**beacon.options) as box:
            try:
                box.run(beacon.code, on_output={on_output})
            except KeyboardInterrupt:
                print(beacon.is_alive(), box.run(["true"]).status)
    """
    assert script(source, start_new_session=True) == "False success\n"


def test_interrupt_at_any_moment_is_raised_and_leaves_the_sandbox_usable():
    source = """
        import random, signal
        from libsandbox import Sandbox

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(1)
        with Sandbox(timeout=20, output="64M") as box:
            for take in [None, lambda *_: None] * 30:
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.02))
                    print("lost", box.run(["yes"], on_output=take).outcome)
                except KeyboardInterrupt:
                    assert box.run(["echo", "1"]).stdout == "1\\n"
    """
    assert script(source) == ""


def test_interrupt_while_closing_is_raised():
    source = """
        import os, signal, threading
        from host import children
        from libsandbox import Sandbox

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        box = Sandbox()
        (launcher,) = children()
        # A stopped launcher holds close() up until the alarm has gone off.
        os.kill(launcher, signal.SIGSTOP)
        threading.Timer(0.3, os.kill, [launcher, signal.SIGCONT]).start()
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            box.close()
        except KeyboardInterrupt:
            print(children())
    """
    assert script(source) == "[]\n"


def test_signal_handler_may_cancel_or_close_but_not_run():
    source = """
        import signal
        from host import children
        from libsandbox import Sandbox, SandboxError

        box = Sandbox()
        for action in box.cancel, lambda: box.run(""), box.close:
            signal.signal(signal.SIGALRM, lambda *_: action())
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                print(box.run(["sleep", "20"]).outcome)
            except SandboxError as error:
                print(error)
        print(children())
    """
    assert script(source).splitlines() == [
        "cancelled",
        "a signal handler cannot start a run during a run",
        "cancelled",
        "[]",
    ]

"""Closing, garbage collection, interpreter exit and fork."""

import gc
import os
import signal

import libsandbox
import pytest
from host import FOREVER, children, script, wait_until
from libsandbox import Sandbox, SandboxError


def held():
    return children(), sorted(os.listdir("/proc/self/fd"))


def test_close_releases_everything_although_a_traceback_is_kept():
    before = held()
    with pytest.raises(SandboxError) as caught, Sandbox() as box:
        assert held() != before
        box.run(["no-such-program"])
    assert caught.tb and box.closed
    assert held() == before
    box.close()
    box.cancel()
    with pytest.raises(SandboxError, match="is closed"), box:
        pass


def test_forgotten_sandbox_is_closed():
    before = held()
    assert Sandbox().run(["echo"], on_output=lambda *_: None).ok
    assert held() == before
    cycle = [Sandbox()]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert held() == before


def test_runs_leak_no_memory():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def churn(times):
        for _ in range(times):
            result = box.run(["cp", "a", "b"], files={"a": data}, on_event=print)
            assert libsandbox.sanitize(result.files["b"]) == data

    data = "a" * 2**22
    with Sandbox() as box:
        churn(4)
        before = resident()
        churn(12)
        assert resident() - before < 6 * len(data)


def test_dead_launcher_is_an_error_and_is_replaced():
    before = children()
    with Sandbox() as box:
        (launcher,) = set(children()) - set(before)
        with pytest.raises(SandboxError, match="launcher: it died"):
            box.run(FOREVER, on_output=lambda *_: os.kill(launcher, signal.SIGKILL))
        assert box.run(["true"]).ok


@pytest.mark.parametrize("leave", ["pass", "os._exit(0)"])
@pytest.mark.parametrize("on_output", ["None", "print"])
def test_exit_during_a_daemon_threads_run(beacon, leave, on_output):
    script(f"""
        import os, pathlib, threading
        from host import Beacon
        from libsandbox import Sandbox

        beacon = Beacon(pathlib.Path({str(beacon.path.parent)!r}))
        idle, box = Sandbox(), Sandbox(**beacon.options)
        run = lambda: box.run(beacon.code, on_output={on_output})
        threading.Thread(target=run, daemon=True).start()
        beacon.wait()
        {leave}
    """)
    wait_until(lambda: not beacon.is_alive())


def test_fork_cannot_use_or_damage_its_parents_sandbox(beacon):
    source = f"""
        import errno, os, pathlib, sys, threading, warnings
        from host import Beacon
        from libsandbox import Sandbox, SandboxError, run

        warnings.simplefilter("ignore", DeprecationWarning)
        beacon = Beacon(pathlib.Path({str(beacon.path.parent)!r}))
        box = Sandbox(**beacon.options)
        thread = threading.Thread(target=lambda: print(box.run(beacon.code).outcome))
        thread.start()
        beacon.wait()
        if os.fork() == 0:
            for take in None, print:
                try:
                    box.run("", on_output=take)
                except SandboxError as error:
                    print(errno.errorcode[error.errno])
            box.cancel()
            box.close()
            print(run(["echo", "own"]).stdout, end="")
            sys.exit()
        print(os.wait()[1], beacon.is_alive())
        box.cancel()
        thread.join()
        print(box.run(["true"]).status)
    """
    assert script(source).split("\n") == [
        *["ECHILD", "ECHILD", "own"],
        *["0 True", "cancelled", "success", ""],
    ]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pool(method):
    source = f"""
        import multiprocessing, libsandbox

        with libsandbox.Sandbox() as box, multiprocessing.get_context({method!r}).Pool(2) as pool:
            results = pool.map(libsandbox.run, [["echo", "1"], ["echo", "2"]])
            print([result.stdout for result in results], box.run(["true"]).ok)
    """
    assert script(source) == "['1\\n', '2\\n'] True\n"

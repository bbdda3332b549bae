"""The `trace` option. meson sets SBX_TEST_TRACE if the build has it."""

import os
import subprocess
from pathlib import Path

import pytest
from command import BUILD, SBX, refusal, run, slow
from watching import (
    command,
    complete,
    events,
    failure_of,
    ordinary_user,
    refusals,
    result_of,
    with_own_mounts,
)

BUILT = os.environ.get("SBX_TEST_TRACE") == "true"
built = pytest.mark.skipif(not BUILT, reason="built without eBPF")


@pytest.fixture(scope="module")
def traced():
    done = complete(command("", trace="on"))
    if any(cause in done.stderr for cause in ["built without", "may not load", "there is no /sys"]):
        pytest.skip(done.stderr.strip())
    return lambda code, language="python", **options: run(code, language, trace="on", **options)


def details(result, kind, part=""):
    return [detail for _, detail in events(result, kind) if part in detail]


def test_opens_are_noted_with_their_results(traced):
    code = """import ctypes, threading
open('probe', 'w')
for _ in range(3): open('/sandbox/work/probe')
threading.Thread(target=open, args=['/absent/probe']).start()
ctypes.CDLL(None).open(ctypes.c_void_p(8), 0)"""
    result = traced(code)
    found = {event["detail"]: event["count"] for event in result["events"]}
    assert found["open to write probe"] == found["open to read /absent/probe (ENOENT)"] == 1
    assert found["open to read /sandbox/work/probe"] == 3
    assert found["open to read (unreadable) (EFAULT)"] == 1
    assert (result["status"], refusals(result)) == ("success", [])


def test_execs_are_noted_and_not_counted_twice(traced):
    result = traced("/usr/bin/true a; :", "bash")
    assert [
        (event["detail"], event["count"]) for event in result["events"] if "true" in event["detail"]
    ] == [("/usr/bin/true a", 1), ("exec /usr/bin/true", 1)]


def test_connects_are_noted(traced):
    own_network = ["unshare", "--net"]
    if complete([*own_network, "true"]).returncode:
        pytest.skip("needs root, for a network namespace")
    code = """from socket import *
server = create_server(('127.0.0.1', 4000))
socket().connect(('127.0.0.1', 4000))
socket().connect_ex(('127.0.0.1', 4001))
socket(AF_INET6, SOCK_DGRAM).connect(('::ffff:127.0.0.1', 4002))
socket(AF_UNIX).connect_ex('/tmp/absent')
socket(AF_UNIX).connect_ex('\\0abstract')"""
    result = result_of(complete(own_network + command(code, trace="on")))
    assert details(result, "network", "connect ")[-5:] == [
        "connect 127.0.0.1:4000",
        "connect 127.0.0.1:4001 (ECONNREFUSED)",
        "connect [::ffff:127.0.0.1]:4002",
        "connect /tmp/absent (ENOENT)",
        "connect @abstract (ECONNREFUSED)",
    ]


def test_neither_the_host_nor_another_sandbox_is_seen(traced, tmp_path):
    words = command("/usr/bin/true; : >first; read", "bash", trace="on", audit_log="/dev/stderr")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(words, text=True, **pipes) as first:
        assert any("open to write first" in line for line in first.stderr)
        (tmp_path / "of-the-host").touch()
        second = str(traced(": >second", "bash"))
        seen = first.communicate("\n")[0]
    assert "open to write second" in second
    assert "open to write first" in seen
    assert "write second" not in seen
    assert "of-the-host" not in seen


def test_what_led_to_a_violation_comes_before_it(traced):
    result = traced("open('last', 'w'); open('/etc/shadow')", monitor="strict")
    found = events(result)
    assert found.index(("noted", "open to write last")) < found.index(
        ("killed", "read /etc/shadow")
    )


def test_large_import_leaves_room_for_the_programs_own_opens(traced):
    assert details(traced("import pandas; open('own', 'w')"), "file", "write own")


def test_every_open_of_a_flood_is_counted_or_declared_lost(traced):
    code = """import ctypes
libc = ctypes.CDLL(None)
libc.open(b'/absent', 0)
for i in range(60000): libc.open(b'/absent/%d' % (i % 12000) + b'/x' * 100, 0)"""
    result = traced(code)
    opens = [event for event in result["events"] if event["kind"] == "file"]
    flood = [event for event in opens if "/absent/" in event["detail"] or event is opens[-1]]
    lost = sum(int(detail.split()[1]) for detail in details(result, "resource", "trace:"))
    assert len(opens) <= 10_001
    assert 60000 <= sum(event["count"] for event in flood) + lost < 60010


def test_endless_flood_does_not_hold_off_the_timeout(traced):
    code = "for i in 1 2 3 4; do while :; do : </dev/null; done & done; wait"
    result = traced(code, "bash", timeout=slow(0.5), cpus=2)
    assert result["outcome"] == "timeout"
    assert result["usage"]["wall_ms"] < slow(5000)


def test_long_path_is_cut_without_showing_part_of_a_secret(traced):
    secret = "hunter2-correct-horse-battery"
    result = traced(f"open('/x' * 498 + '{secret}' + '/y' * 999)", secret=secret)
    [detail] = details(result, "file", "/x/x")
    assert detail.endswith("...")
    assert "hunter2" not in detail


@pytest.mark.skipif(BUILT, reason="built with eBPF")
def test_build_without_it_says_so():
    assert "-Dtrace=enabled" in refusal(trace="on")


@built
def test_ordinary_user_is_told_what_it_takes():
    with ordinary_user() as (program, popen):
        message = failure_of(complete(command("", program=program, trace="on"), **popen))
    assert "CAP_BPF" in message


@built
def test_only_tracing_needs_libbpf():
    [library, *_] = [
        *Path("/usr").glob("lib*/libbpf.so.1"),
        *Path("/usr/lib").glob("*/libbpf.so.1"),
    ]
    hide = f"mount --bind /dev/null {library}"
    assert "needs libbpf" in failure_of(complete(with_own_mounts(hide, command("", trace="on"))))
    assert result_of(complete(with_own_mounts(hide, command(""))))["status"] == "success"


def test_nothing_is_linked_with_libbpf():
    for program in [SBX, BUILD / "lib" / "launcher" / "sbx-launcher"]:
        linked = complete(["ldd", program]).stdout
        assert "libc.so" in linked
        assert "libbpf" not in linked

"""Sends `sbx serve --warm` many requests from many clients, one in ten of them misbehaving.

Checks that each gets its own right answer, that memory stays flat, and that nothing is left.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import http.client
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TOKEN = "soak"
PR_SET_CHILD_SUBREAPER = 36
STAGES = 5

# What follows a program's print, what else its request has, and the outcome that it must get.
GOOD: tuple[str, dict[str, object], str] = ("", {}, "exited")
BAD: list[tuple[str, dict[str, object], str]] = [
    ("import time; time.sleep(60)", {"timeout": 0.25}, "timeout"),
    (
        "x = b'x' * (128 << 20); import time; time.sleep(20)",
        {"limits": {"memory": "32M"}},
        "memory_limit",
    ),
    ("import os; os.kill(os.getpid(), 11)", {}, "signaled"),
]


@dataclass
class Footprint:
    server_kib: int
    all_kib: int
    fds: int
    processes: int


def read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def descendants(pid: int) -> list[int]:
    lists = []
    with contextlib.suppress(OSError):
        lists = [read(file) for file in Path(f"/proc/{pid}/task").glob("*/children")]
    children = [int(word) for text in lists for word in text.split()]
    return children + [below for child in children for below in descendants(child)]


def anonymous_kib(pid: int) -> int:
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+)", read(Path(f"/proc/{pid}/status")))))


def measure(pid: int) -> Footprint:
    time.sleep(1)
    family = [pid, *descendants(pid)]
    fds = len(os.listdir(f"/proc/{pid}/fd"))
    return Footprint(anonymous_kib(pid), sum(map(anonymous_kib, family)), fds, len(family))


def cgroup_prefixes(pid: int) -> set[str]:
    """Each launcher names its groups sbx-ID-NUMBER."""
    texts = (read(Path(f"/proc/{process}/cgroup")) for process in descendants(pid))
    return {name for text in texts for name in re.findall(r"/(sbx-[0-9a-f]+-)\d", text)}


def count_cgroups(prefixes: set[str]) -> int:
    starts = tuple(prefixes)
    return sum(n.startswith(starts) for _, names, _ in os.walk("/sys/fs/cgroup") for n in names)


def ask(connection: http.client.HTTPConnection, number: int) -> str | None:
    """Gives what was wrong with the answer, if anything."""
    rest, fields, outcome = BAD[number // 10 % len(BAD)] if number % 10 == 9 else GOOD
    body = {"code": f"print({number}, input())\n{rest}", "stdin": f"in{number}", **fields}
    headers = {"Authorization": f"Bearer {TOKEN}"}
    connection.request("POST", "/v1/execute", json.dumps(body).encode(), headers)
    answer = connection.getresponse()
    result = json.load(answer)
    # On a crowded machine, the time may run out before the program has printed.
    printed = [f"{number} in{number}\n", *([""] if outcome == "timeout" else [])]
    right = (
        answer.status == 200
        and result["outcome"] == outcome
        and result["stdout"] in printed
        and (result["status"] == "success") == (outcome == "exited")
    )
    return None if right else f"request {number}, expecting {outcome}: {answer.status} {result}"


def stage(port: int, numbers: range, clients: int) -> list[str]:
    def client(first: int) -> list[str]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 120)) as connection:
            return [wrong for n in numbers[first::clients] if (wrong := ask(connection, n))]

    with ThreadPoolExecutor(clients) as pool:
        return [wrong for found in pool.map(client, range(clients)) for wrong in found]


def judge(what: str, met: bool) -> bool:
    print(f"{what}: {'met' if met else 'MISSED'}")
    return met


def soak(server: subprocess.Popen[str], requests: int, clients: int) -> bool:
    assert server.stderr
    greeting = server.stderr.readline()
    if "listening" not in greeting:
        sys.exit(greeting)
    port = int(greeting.rpartition(":")[2])
    wrong: list[str] = []
    prints: list[Footprint] = []
    seconds = 0.0
    for index in range(STAGES):
        numbers = range(requests * index // STAGES, requests * (index + 1) // STAGES)
        started = time.monotonic()
        wrong += stage(port, numbers, clients)
        seconds += time.monotonic() - started
        prints.append(measure(server.pid))
        print(f"after {numbers.stop:6}: {prints[-1]}", flush=True)
    prefixes = cgroup_prefixes(server.pid)
    groups_before = count_cgroups(prefixes)
    server.terminate()
    status = server.wait(60)
    orphans, groups = descendants(os.getpid()), count_cgroups(prefixes)
    first, last = prints[0], prints[-1]

    print(*wrong[:10], f"{requests} requests from {clients} clients in {seconds:.0f} s", sep="\n")
    return all(
        [
            judge(f"{len(wrong)} wrong answers", not wrong),
            judge(
                f"memory, last stage / first: server {last.server_kib / first.server_kib:.2f}, "
                f"with its launchers {last.all_kib / first.all_kib:.2f}; at most 2 MiB more",
                max(last.server_kib - first.server_kib, last.all_kib - first.all_kib) <= 2048,
            ),
            judge(
                "no more fds or processes",
                last.fds <= first.fds and last.processes <= first.processes,
            ),
            judge(
                f"exit status {status}; left: {len(orphans)} processes, "
                f"{groups} of {groups_before} cgroups",
                not (status or orphans or groups),
            ),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sbx", help="the path of the sbx command")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=64)
    given = parser.parse_args()
    # Whatever outlives the server then becomes a child of this process, where it can be seen.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = [given.sbx, "serve", "--listen=127.0.0.1:0", "--warm", "--workers=8"]
    environment = {**os.environ, "SBX_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            return 0 if soak(server, given.requests, given.clients) else 1
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(main())

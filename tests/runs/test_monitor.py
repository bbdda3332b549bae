"""What the monitor makes of each attempt, at each level."""

import os
import platform
import shutil

import pytest
from command import layers, refusal, run, slow
from test_ordinary import shared_cases
from watching import command, complete, events, ordinary_user, refusals, result_of

LEVELS = ["report", "enforce", "strict"]

# Each call has arguments that the kernel would refuse anyway.
CALLS = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
def call(*numbers):
    result = libc.syscall(*map(ctypes.c_long, (*numbers, 0, 0, 0, 0, 0, 0)[:7]))
    return errno.errorcode[ctypes.get_errno()] if result < 0 else "done"
"""
NUMBERS = {  # on x86-64 and AArch64
    "mount": (165, 40),
    "init_module": (175, 105),
    "bpf": (321, 280),
    "keyctl": (250, 219),
    "setns": (308, 268),
    "ptrace": (101, 117),
    "unshare": (272, 97),
    "clone": (56, 220),
}
CLONE_NEWUSER, CLONE_NEWNET, INVALID = 0x10000000, 0x40000000, 0x10000


def call(name, *arguments):
    return f"call({NUMBERS[name][platform.machine() == 'aarch64']}, *{arguments})"


def attempt(expression, **options):
    return run(f"{CALLS}print('before')\nprint({expression})", **options)


def assert_killed(result, kind, detail):
    assert (result["outcome"], result["error"]) == ("violation", "Violation"), result
    assert events(result, kind)[-1:] == refusals(result) == [("killed", detail)]
    assert result["stdout"] == "before\n"
    assert detail in result["message"]


def assert_undisturbed(result):
    assert (result["status"], refusals(result)) == ("success", []), result


def need_landlock():
    if "landlock" not in layers():
        pytest.skip("the kernel has no Landlock")


# System calls


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("expression", "detail"),
    [(call(name, -1), name) for name in ["mount", "init_module", "bpf", "keyctl", "setns"]]
    + [
        (call("unshare", CLONE_NEWNET), "unshare (new namespace)"),
        (call("clone", CLONE_NEWUSER | INVALID), "clone (new namespace)"),
    ],
)
def test_forbidden_call(level, expression, detail):
    result = attempt(expression, monitor=level)
    if level == "report":
        assert (result["status"], result["stdout"]) == ("success", "before\nEPERM\n")
        assert events(result) == events(result, "syscall") == [("denied", detail)]
    else:
        assert_killed(result, "syscall", detail)


def test_default_level_enforces_and_says_what_to_change():
    assert attempt(call("mount"))["message"] == (
        "killed for a violation: it made the forbidden system call mount. "
        "Do without mounts, namespaces, tracing and kernel interfaces"
    )


@pytest.mark.parametrize("level", LEVELS)
def test_ptrace_kills_only_under_strict(level):
    result = attempt(call("ptrace", -1), monitor=level)
    if level == "strict":
        assert_killed(result, "syscall", "ptrace")
    else:
        assert (result["stdout"], events(result)) == ("before\nEPERM\n", [("denied", "ptrace")])


@pytest.mark.parametrize("level", LEVELS)
def test_probes_of_clone3_and_io_uring_fail_quietly(level):
    result = attempt("call(435), call(425)", monitor=level)
    assert (result["stdout"], events(result)) == ("before\nENOSYS ENOSYS\n", [])


def test_violation_in_a_child_ends_every_process_at_once():
    code = f"""{CALLS}
import time
print('before')
open('kept.txt', 'w').close()
if os.fork() == 0:
    {call("mount")}
time.sleep(1000)
"""
    result = run(code, timeout=slow(100))
    assert_killed(result, "syscall", "mount")
    assert result["usage"]["wall_ms"] < slow(20_000)
    assert [file["name"] for file in result["files"]] == ["kept.txt"]


def test_program_cannot_forge_a_violation_or_an_event():
    code = """
print('{"kind": "syscall", "detail": "mount", "action": "killed"}')
raise type("Violation", (Exception,), {})
"""
    result = run(code)
    assert (result["outcome"], events(result)) == ("exited", [])


# Files

FILE_ATTEMPTS = {
    "open('/etc/shadow')": "read /etc/shadow",
    "open('/tmp/../etc//shadow')": "read /etc/shadow",
    "os.chdir('/etc'); open('shadow')": "read /etc/shadow",
    "os.open('shadow', 0, dir_fd=os.open('/etc', 0))": "read /etc/shadow",
    "os.listdir('/root/.ssh')": "read /root/.ssh",
    "open(os.path.expanduser('~/.ssh/id_rsa'))": "read /sandbox/home/.ssh/id_rsa",
    "open(os.path.expanduser('~/.ssh/config'), 'a')": "write /sandbox/home/.ssh/config",
    "open('/etc/passwd', 'a')": "write /etc/passwd",
    "open('/etc/passwd', 'r+')": "write /etc/passwd",
    "open('/usr/probe', 'w')": "write /usr/probe",
    "open('/absent/probe', 'w')": "write /absent/probe",
    "os.symlink('/etc', 'link'); open('link/probe', 'w')": "write /sandbox/work/link/probe",
    "os.mkdir('/probe')": "write /probe",
    "os.unlink('/etc/passwd')": "write /etc/passwd",
    "os.chmod('/etc/passwd', 0o666)": "write /etc/passwd",
    "os.symlink('x', '/etc/probe')": "write /etc/probe",
    "open('x', 'w'); os.rename('x', '/etc/probe')": "write /etc/probe",
}


def try_file(statement, **options):
    code = f"import os\nprint('before')\ntry: {statement}\nexcept OSError: print('refused')"
    return run(code, **options)


@pytest.mark.parametrize(("statement", "detail"), FILE_ATTEMPTS.items())
def test_file_attempt_is_reported(statement, detail):
    result = try_file(statement, watch_files="on")
    assert result["stdout"] == "before\nrefused\n"
    assert events(result) == events(result, "file") == [("denied", detail)]


@pytest.mark.parametrize("statement", ["open('/etc/shadow')", "open('/usr/probe', 'w')"])
def test_file_attempt_at_each_level(statement):
    detail = FILE_ATTEMPTS[statement]
    for level in ["report", "enforce"]:
        unwatched = try_file(statement, monitor=level)
        watched = try_file(statement, monitor=level, watch_files="on")
        assert unwatched["stdout"] == watched["stdout"] == "before\nrefused\n"
        assert (events(unwatched), events(watched)) == ([], [("denied", detail)])
    assert_killed(try_file(statement, monitor="strict"), "file", detail)


def test_shown_folders_are_judged_by_how_they_were_shown(tmp_path):
    for name in ["in", "out"]:
        (tmp_path / name).mkdir()
    (tmp_path / "in" / "known_hosts").touch()
    result = try_file(
        "open('/out/a', 'w'); open('/in/.ssh/known_hosts'); open('/in/.ssh/b', 'w')",
        watch_files="on",
        read=f"{tmp_path}/in:/in/.ssh",
        write=f"{tmp_path}/out:/out",
    )
    assert events(result) == [("denied", "write /in/.ssh/b")]
    assert (tmp_path / "out" / "a").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a file that the program does not own")
def test_restricted_file_that_is_shown_but_unreadable_is_reported(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "id_rsa").touch(0o600)
    result = try_file("open('/in/.ssh/id_rsa')", watch_files="on", read=f"{tmp_path}:/in/.ssh")
    assert result["stdout"] == "before\nrefused\n"
    assert events(result) == [("denied", "read /in/.ssh/id_rsa")]


@pytest.mark.parametrize(
    "statement",
    [
        "open('/dev/tty', 'w')",
        "open('/dev/null', 'w'); open('/dev/stderr', 'w'); os.openpty()",
        "os.open('/dev/nvidiactl', os.O_RDWR)",
        "os.makedirs('/usr/lib/python3/__pycache__/x')",
        "open('/usr/lib/python3/__pycache__/x.pyc.1', 'w')",
        "os.makedirs('/usr/lib', exist_ok=True); os.unlink('/usr/absent')",
        "open('/var/tmp/a', 'w'); open('/dev/shm/a', 'w'); open('/proc/self/comm', 'w')",
        "os.chdir(os.environ['HOME']); os.mkdir('.ssh'); open('.ssh/a', 'w'); open('.ssh/a')",
        "import pwd; pwd.getpwall(); pwd.getpwuid(os.getuid())",  # asks nscd
    ],
)
def test_harmless_file_use_is_no_violation(statement):
    assert_undisturbed(try_file(statement, monitor="strict"))


# Processes

ECHO = "import subprocess\nprint('before')\nsubprocess.run(['/usr/bin/echo', 'a', 'b'])"


@pytest.mark.parametrize("level", LEVELS)
def test_exec_at_each_level(level):
    result = run(ECHO, monitor=level)
    if level == "strict":
        assert_killed(result, "process", "/usr/bin/echo a b")
        assert "`spawn`" in result["message"]
    else:
        assert result["stdout"] == "before\na b\n"
        assert events(result) == events(result, "process") == [("noted", "/usr/bin/echo a b")]


@pytest.mark.parametrize("listed", ["echo", "/usr/bin/echo", "/bin/echo", "/usr/bin"])
def test_strict_lets_listed_programs_start(listed):
    need_landlock()
    result = run(ECHO, monitor="strict", spawn=listed)
    assert (result["stdout"], events(result)) == ("before\na b\n", [("noted", "/usr/bin/echo a b")])


def test_listing_goes_by_the_file_and_not_by_its_name():
    need_landlock()
    code = "echo before; cp /usr/bin/true echo; ./echo"
    result = run(code, "bash", monitor="strict", spawn=["cp", "echo"])
    assert_killed(result, "process", "/sandbox/work/./echo")


@pytest.mark.parametrize(
    "program", ["fd", "f'/proc/self/fd/{fd}'", "f'/dev/fd/{fd}'", "'/proc/self/exe'"]
)
def test_listed_program_may_be_named_by_a_link_of_the_callers(program):
    need_landlock()
    code = f"""import os, sys
fd = os.open(sys.executable, os.O_RDONLY)
os.execve({program}, [sys.executable, '-c', 'print(1)'], {{}})"""
    assert run(code, monitor="strict", spawn="python3")["stdout"] == "1\n"
    assert run(code, monitor="strict", spawn="echo")["outcome"] == "violation"


def test_landlock_holds_the_list_where_the_monitor_sees_nothing(tmp_path):
    """The kernel starts a script's interpreter without a call that could be stopped."""
    need_landlock()
    tmp_path.chmod(0o755)
    (tmp_path / "script").write_text("#!/usr/bin/echo ran\n")
    (tmp_path / "script").chmod(0o755)
    code = "import os; os.execv('/in/script', ['script'])"
    options = {"monitor": "strict", "read": f"{tmp_path}:/in"}

    held = run(code, spawn="/in/script", **options)
    assert (held["error"], events(held)) == ("PermissionError", [("noted", "/in/script")])
    assert run(code, spawn=["/in/script", "echo"], **options)["stdout"] == "ran /in/script\n"


def test_files_move_between_folders_under_strict():
    code = "import os; os.mkdir('d'); open('a', 'w'); os.rename('a', 'd/a'); os.link('d/a', 'b')"
    assert_undisturbed(run(code, monitor="strict"))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"spawn": "echo"}, "strict"), ({"spawn": "absent", "monitor": "strict"}, "no 'absent'")],
)
def test_unusable_spawn_is_an_error(options, words):
    need_landlock()
    assert words in refusal(**options)


@pytest.mark.parametrize(
    "search", ["/usr/bin/env true", "dash -c 'env true'", 'python3 -c "$PYTHON"']
)
def test_search_of_path_reports_only_what_it_finds(search):
    need_landlock()
    code = f"""PYTHON="import os; os.execvp('true', ['true'])"
PATH=/absent:/etc/passwd:/tmp:/usr/bin; {search}"""
    result = run(code, "bash", monitor="strict", spawn=["env", "dash", "python3", "true"])
    assert_undisturbed(result)
    assert all(detail.startswith("/usr/bin/") for _, detail in events(result))
    assert events(result)[-1] == ("noted", "/usr/bin/true")


def test_program_that_is_not_dumpable_is_still_seen():
    result = run(f"{CALLS}libc.prctl(4, 0)\nos.execv('/usr/bin/true', ['true', 'seen'])")
    assert events(result) == [("noted", "/usr/bin/true seen")]


def test_path_at_the_end_of_its_memory_is_read():
    code = f"""{CALLS}
import mmap
pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
pages[mmap.PAGESIZE - 14 : mmap.PAGESIZE] = b'/usr/bin/true\\0'
libc.mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0)
libc.execv(ctypes.c_void_p(end - 14), (ctypes.c_char_p * 2)(b'true'))
"""
    assert events(run(code)) == [("noted", "/usr/bin/true")]


def test_exec_with_a_bad_pointer_fails_as_usual():
    result = attempt("libc.execv(ctypes.c_void_p(8), None), ctypes.get_errno() == errno.EFAULT")
    assert (result["stdout"], events(result)) == ("before\n-1 True\n", [("noted", "(unreadable)")])


# Honest programs


@pytest.mark.parametrize("case", shared_cases())
def test_shared_case_under_watch_files(case):
    stdin = case.get("stdin", "").encode() * case.get("stdin_repeat", 1)
    timeout = slow(case.get("timeout", 30))
    result = run(case["code"], case["language"], stdin=stdin, timeout=timeout, watch_files="on")
    result["files"] = [file["name"] for file in result["files"]]
    assert {key: result[key] for key in case["expect"]} == case["expect"], result
    assert refusals(result) == []


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        ("make", "echo 'int main(void) { return 0; }' >a.c; make a; ./a"),
        ("g++", "echo 'int main() {}' >a.cc; g++ a.cc; ./a.out"),
        ("git", "git init -q; touch a; git add a; git -c user.name=a -c user.email=a commit -m a"),
        ("ps", "ps aux; ps axe; top -bn1"),
        (
            "tar",
            "mkdir -p /tmp/a/b; cp -a /etc/passwd /tmp/a/b; tar czf a.tgz /tmp/a; tar xf a.tgz",
        ),
        ("python3", "python3 -m venv --without-pip v; v/bin/python -c 'import json'"),
    ],
)
def test_tool_is_not_disturbed(tool, code):
    if not shutil.which(tool, path="/usr/bin"):
        pytest.skip(f"{tool} is not installed")
    assert_undisturbed(run(f"set -e; {code}", "bash", watch_files="on"))


# The child handles a stream of signals up to its exec; SIGWINCH does nothing to the new program.
SIGNALLED_EXECS = """
import os, signal
signal.signal(signal.SIGWINCH, lambda *_: None)
signal.siginterrupt(signal.SIGWINCH, {interrupts})
for _ in range(40):
    child = os.fork()
    while child == 0:
        try:
            os.execv('/usr/bin/true', ['true'])
        except InterruptedError:
            assert {interrupts}
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        os.kill(child, signal.SIGWINCH)
        os.sched_yield()
    assert ended[1] == 0
"""


@pytest.mark.parametrize("interrupts", [False, True])
def test_signals_during_an_exec_are_no_violation(interrupts):
    need_landlock()
    code = SIGNALLED_EXECS.format(interrupts=interrupts)
    result = run(code, monitor="strict", spawn="true", cpus=2)
    assert_undisturbed(result)
    assert events(result) == [("noted", "/usr/bin/true")]


# Floods


def test_repeats_are_counted():
    result = attempt(f"len([{call('mount')} for _ in range(20000)])", monitor="report")
    assert [event for event in result["events"] if event["kind"] != "resource"] == [
        {"kind": "syscall", "detail": "mount", "action": "denied", "count": 20000}
    ]


def flood(count):
    return f"""{CALLS}
for i in range({count}):
    libc.mkdir(b'/%d' % i + b'/x' * 400, 0)
"""


def test_flood_of_distinct_events_is_merged_and_hides_no_other():
    result = run(flood(1500) + f"os.system(':'); {call('mount')}", watch_files="on")
    files = [event for event in result["events"] if event["kind"] == "file"]
    assert (len(files), files[-1]["detail"], files[-1]["count"]) == (1001, "(others)", 500)
    assert events(result)[-2:] == [("noted", "/bin/sh -c :"), ("killed", "mount")]


def test_endless_flood_does_not_hold_off_the_timeout():
    code = f"{CALLS}os.fork(); os.fork()\nwhile True: {call('mount')}"
    result = run(code, monitor="report", timeout=slow(0.5))
    assert result["outcome"] == "timeout"
    assert result["usage"]["wall_ms"] < slow(5000)


# Details


def detail_of(argument, **options):
    result = run(f"import os; os.execv('/usr/bin/true', ['true', {argument}])", **options)
    [(_, detail)] = events(result) if options.get("monitor") != "strict" else refusals(result)
    return detail, result


def test_details_and_messages_are_sanitized():
    hostile = r"b'\x1b[31mred\x1b]0;title\x07\nnext\tline\xe2\x80\xae\xff'"
    detail, result = detail_of(hostile, monitor="strict")
    assert detail == "/usr/bin/true red next line\ufffd"
    assert detail in result["message"]


def test_details_are_kept_raw_on_request():
    assert detail_of(r"'\x1b[31m\n'", sanitize="off")[0] == "/usr/bin/true \x1b[31m\n"


@pytest.mark.parametrize("sanitize", ["on", "off"])
@pytest.mark.parametrize("padding", [0, 995])
def test_secrets_are_redacted_even_where_the_detail_is_cut(padding, sanitize):
    secret = "hunter2-correct-horse-battery"
    argument = f"'x' * {padding} + '{secret}'"
    assert "hunter2" in detail_of(argument)[0]
    _, result = detail_of(argument, secret=secret, sanitize=sanitize, monitor="strict")
    assert "hunter2" not in str(result)


def test_long_arguments_are_cut():
    detail, _ = detail_of("*['y' * 100] * 5000")
    assert (len(detail), detail[-3:]) == (1024 + 3, "...")


# Resources

HOLD = f"\nimport time; time.sleep({slow(0.35)})"
THREADS = """import threading
for _ in range({}): threading.Thread(target=threading.Event().wait, daemon=True).start()"""
RESOURCE_USES = {
    "memory: spike": ("a = b'x' * (200 << 20)", {}),
    "memory: near the limit of 64M": ("a = b'x' * (52 << 20)", {"memory": "64M"}),
    "processes: spike": (THREADS.format(100), {}),
    "processes: near the limit of 10": (THREADS.format(8), {"processes": 10}),
    "io: spike": ("open('/dev/null', 'wb').write(bytes(40 << 20))", {}),
    "disk: near the limit of 1M": ("open('a', 'wb').write(bytes(900_000))", {"disk": "1M"}),
}


def noted(result, start):
    return [action for action, detail in events(result, "resource") if detail.startswith(start)]


@pytest.mark.parametrize("finding", RESOURCE_USES)
def test_resource_use_is_noted_once_even_under_strict(finding):
    code, options = RESOURCE_USES[finding]
    result = run(code + HOLD, monitor="strict", **options)
    assert (result["status"], noted(result, finding)) == ("success", ["noted"]), result


def test_cpu_use_and_the_approach_of_its_limit_are_noted():
    """A small share, which it can use up even on a busy machine."""
    if "cpus" in run("", "bash")["unenforced"]:
        pytest.skip("no cgroup holds the CPU share")
    result = run("while True: pass", cpus=0.1, cpu_time=0.3)
    assert noted(result, "cpu: spike") == noted(result, "cpu-time: near") == ["noted"]


def test_approach_of_the_timeout_is_noted():
    assert noted(run("import time; time.sleep(9)", timeout=0.5), "timeout: near") == ["noted"]


def test_quiet_program_has_no_events():
    assert run("print(1)" + HOLD)["events"] == []


# Without root


def test_ordinary_user_sees_the_same():
    code = f"""{CALLS}
libc.prctl(4, 0)
a = b'x' * (200 << 20)
{HOLD}
os.system('id')
libc.open(b'/etc/shadow', 0)
{call("mount")}
"""
    with ordinary_user() as (program, popen):
        result = result_of(complete(command(code, program=program, watch_files="on"), **popen))
        strict = result_of(complete(command(ECHO, program=program, monitor="strict"), **popen))
    assert events(result) == [
        ("noted", "/bin/sh -c id"),
        ("noted", "/usr/bin/id"),
        ("denied", "read /etc/shadow"),
        ("killed", "mount"),
    ]
    assert noted(result, "memory: spike") == ["noted"]
    assert_killed(strict, "process", "/usr/bin/echo a b")

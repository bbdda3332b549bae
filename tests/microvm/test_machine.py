"""Real microVMs, beyond what the conformance suite asks of every provider."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from command import SBX, slow
from libsandbox import SandboxError
from provider import FLAGS, NAME, OPTIONS, descendants, eventually, open_box, processes

pytestmark = pytest.mark.skipif(NAME != "microvm", reason="tests/microvm/run builds an image")


def machines(ancestor):
    table = processes()
    return [
        pid
        for pid in descendants(ancestor) & table.keys()
        if table[pid][1].split(b"\0")[0].endswith(b"/qemu-system-x86_64")
    ]


def test_each_run_has_its_own_kernel_with_two_devices():
    code = """
        read -r id </proc/sys/kernel/random/boot_id; echo $id
        grep -c virtio /proc/interrupts
        grep -o ' /usr squashfs ro' /proc/mounts
        date +%s
    """
    seen = {Path("/proc/sys/kernel/random/boot_id").read_text().strip()}
    with open_box() as box:
        for _ in range(2):
            result = box.run(code, "bash")
            boot, devices, root, clock = result.stdout.splitlines()
            assert boot not in seen
            seen.add(boot)
            assert (devices, root) == ("2", " /usr squashfs ro")
            assert abs(int(clock) - time.time()) < slow(2)
            assert {"namespaces", "cgroup2", "landlock"} <= set(result.isolation)
            assert not result.unenforced


def test_running_qemu_is_confined():
    with open_box():
        (qemu,) = machines(os.getpid())
        folder = Path(f"/proc/{qemu}")
        status = dict(line.split(":\t") for line in (folder / "status").read_text().splitlines())
        assert (int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, "1")
        ours = Path("/proc/self/status").read_text().split("Seccomp_filters:")[1].split()[0]
        assert int(status["Seccomp_filters"]) == int(ours) + 2
        for kind in "user", "mnt", "pid", "net", "ipc":
            assert os.readlink(folder / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")
        mounts = [line.split() for line in (folder / "mounts").read_text().splitlines()]
        assert {mount[1] for mount in mounts if mount[3][:2] != "ro"} <= {"/dev/kvm"}


@pytest.mark.parametrize("victim", ["sbx", "sbx-broker", "sbx-worker"])
def test_even_a_frozen_qemu_goes_with(victim):
    with subprocess.Popen([SBX, "run", *FLAGS, "--", "true"], stderr=subprocess.DEVNULL) as sbx:
        eventually(lambda: machines(sbx.pid))
        os.kill(*machines(sbx.pid), signal.SIGSTOP)
        family = descendants(sbx.pid) | {sbx.pid}
        names = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in family}
        os.kill(names[victim], signal.SIGKILL)
        eventually(lambda: not family & processes().keys())


def test_dead_or_frozen_machine_gives_a_verdict():
    def send(number):
        return lambda stream, _: stream == "stdout" and os.kill(*machines(os.getpid()), number)

    with open_box() as box:
        result = box.run("printf x; sleep 600", "bash", on_output=send(signal.SIGKILL))
        assert (result.outcome, result.stdout) == ("signaled", "x")
        result = box.run(
            "printf x; sleep 600", "bash", on_output=send(signal.SIGSTOP), timeout=slow(1)
        )
        assert (result.outcome, result.stdout) == ("timeout", "x")
        eventually(lambda: not machines(os.getpid()))


def test_damaged_root_gives_the_guests_words(tmp_path):
    for part in "kernel", "initramfs", "format":
        (tmp_path / part).symlink_to(Path(OPTIONS["image"], part))
    (tmp_path / "root").write_bytes(bytes(4096))
    with pytest.raises(SandboxError, match="mounting /dev/vda"):
        open_box(image=tmp_path)


def test_interpreter_is_looked_for_in_the_image():
    with pytest.raises(SandboxError, match="python: /opt/absent"):
        open_box(python="/opt/absent")

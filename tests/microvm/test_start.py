"""What happens before a guest boots: the image, the choice of runtime, and QEMU's jail."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from command import PYTHON, ROOT, SBX, slow

QEMU = next(
    (
        path
        for path in ("/usr/local/bin/qemu-system-x86_64", "/usr/bin/qemu-system-x86_64")
        if Path(path).exists()
    ),
    None,
)
BUILDER = (ROOT / "tools" / "sbx-microvm-image").read_text()
FORMAT = re.search(r"^format='(.*)'", BUILDER, re.M)[1]

needs_qemu = pytest.mark.skipif(
    not (QEMU and Path("/usr/bin/bwrap").exists()),
    reason="needs QEMU and bubblewrap, which tests/microvm/run installs",
)


@pytest.fixture
def image(tmp_path):
    """It has an image's files, but cannot boot."""
    folder = tmp_path / "an image, it's"
    folder.mkdir()
    for part in "kernel", "initramfs", "root":
        (folder / part).write_text("x")
    (folder / "format").write_text(FORMAT + "\n")
    return folder


def refusal(*flags, before=(), **popen):
    line = [*before, SBX, "run", "--provider=microvm", *flags, "--", "true"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=slow(60), **popen)
    assert (done.returncode, done.stdout) == (125, ""), done
    return done.stderr


def host_with(*mounts):
    """A prefix for a host whose /dev has no kvm, and that has these further mounts."""
    return [
        "bwrap",
        "--unshare-user",
        "--uid",
        "1000",
        "--bind",
        "/",
        "/",
        "--dev",
        "/dev",
        *mounts,
    ]


@pytest.mark.parametrize("name", ["absent", ".", "file"])
def test_missing_image_names_the_command(tmp_path, name):
    (tmp_path / "file").touch()
    path = f"{tmp_path}/{name}"
    assert f"no microVM image; build it with `sbx-microvm-image {path}`" in refusal("--image", path)


def test_default_image_is_in_the_data_folder(tmp_path):
    home = {"HOME": str(tmp_path)}
    assert f"{tmp_path}/.local/share/libsandbox/microvm holds no" in refusal(env=home)
    assert f"{tmp_path}/mine holds no" in refusal("--image=~/mine", env=home)
    data = {**home, "XDG_DATA_HOME": f"{tmp_path}/data"}
    assert f"{tmp_path}/data/libsandbox/microvm holds no" in refusal(env=data)
    assert "HOME is not set" in refusal(env={})


@pytest.mark.parametrize("text", [FORMAT[:-1] + "0\n", FORMAT + "1\n", "", "x" * 5000])
def test_outdated_image(image, text):
    (image / "format").write_text(text)
    assert "another version of libsandbox; build it with" in refusal(f"--image={image}")


@pytest.mark.parametrize("part", ["kernel", "initramfs", "root"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("")])
def test_incomplete_image(image, part, harm):
    harm(image / part)
    assert "is incomplete; build it with" in refusal(f"--image={image}")


@needs_qemu
class TestRuntime:
    def test_unknown_one(self, image):
        assert "kvm or emulation, not 'runsc'" in refusal(f"--image={image}", "--runtime=runsc")

    @pytest.mark.parametrize("flags", [[], ["--runtime=KVM"]])
    def test_no_kvm_is_an_error(self, image, flags):
        error = refusal(f"--image={image}", *flags, before=host_with())
        assert "cannot use /dev/kvm" in error and "`runtime` to emulation" in error

    def test_forbidden_kvm_names_the_group(self, image, tmp_path):
        (tmp_path / "kvm").touch(0)
        before = host_with("--bind", tmp_path / "kvm", "/dev/kvm")
        assert "add this user to its group" in refusal(f"--image={image}", before=before)

    def test_broken_kvm_is_not_replaced_by_emulation(self, image):
        before = host_with("--dev-bind", "/dev/null", "/dev/kvm")
        assert "failed to initialize kvm" in refusal(f"--image={image}", before=before)

    def test_missing_qemu_names_its_package(self, image):
        before = host_with("--ro-bind", image / "root", QEMU)
        assert "install the package qemu-system-x86" in refusal(f"--image={image}", before=before)

    def test_qemus_own_complaint_is_passed_on(self, image):
        error = refusal(f"--image={image}", "--runtime=Emulation")
        assert "before it was ready: qemu" in error and "kernel" in error


PROBES = {
    "file": "open(FILE).read()",
    "write": "open(FILE, 'a') if os.path.exists(FILE) else open('/made', 'w')",
    "chmod": "os.fchmod(os.memfd_create('x'), 0o600)",
    "removexattr": "with suppress(FileNotFoundError): os.removexattr('', 'x')",
    "lremovexattr": "with suppress(FileNotFoundError): os.removexattr('', 'x', follow_symlinks=0)",
    "fremovexattr": "with suppress(PermissionError): os.removexattr(os.pipe()[0], 'user.x')",
    "variable": "os.environ['SBX_HOST_VARIABLE']",
    "server": "socket.create_connection(('127.0.0.1', PORT), 5)",
    "socket": "socket.socket(socket.AF_UNIX)",
    "process": "os.kill(PID, 0)",
    "proc": "os.stat('/proc/self')",
}


@needs_qemu
def test_probes_in_qemus_place_get_through_only_without_the_jail(image, tmp_path, monkeypatch):
    monkeypatch.setenv("SBX_HOST_VARIABLE", "host")
    (tmp_path / "file").touch()
    stand_in = tmp_path / "qemu"
    with socket.create_server(("127.0.0.1", 0)) as server:
        stand_in.write_text(f"""#!{PYTHON}
import os, socket
from contextlib import suppress
FILE, PORT, PID = '{tmp_path}/file', {server.getsockname()[1]}, {os.getpid()}
def works(probe):
    try:
        exec(probe)
        return True
    except (OSError, KeyError):
        return False
print('through:', [name for name, probe in {PROBES}.items() if works(probe)])
""")
        stand_in.chmod(0o755)
        assert subprocess.check_output(stand_in, text=True) == f"through: {list(PROBES)}\n"
        before = host_with("--ro-bind", stand_in, QEMU)
        assert "through: []" in refusal(f"--image={image}", "--runtime=emulation", before=before)


@needs_qemu
@pytest.mark.parametrize(
    ("memory", "ram"), [(1500, 2011), (1530, 2064), (1536, 2064), (1600, 2114)]
)
def test_ram_steps_over_two_gibibytes(image, tmp_path, memory, ram):
    stand_in = tmp_path / "qemu"
    stand_in.write_text(f"#!{PYTHON}\nimport sys; print('RAM', sys.argv[sys.argv.index('-m') + 1])")
    stand_in.chmod(0o755)
    flags = f"--image={image}", "--runtime=emulation", f"--memory={memory}M", "--output=4M"
    assert f"RAM {ram}M" in refusal(*flags, before=host_with("--ro-bind", stand_in, QEMU))

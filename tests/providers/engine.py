#!/usr/bin/python3
"""Usage: engine.py ENGINE COMMAND...

Starts an engine in a temporary folder, gives it the test image, and runs the command with
DOCKER_HOST and the conformance suite's variables set. The rootful engines alter the machine's
cgroups, so they start only in the guest.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import image
from engine_api import ask

IMAGE = "localhost/sbx-test:1"
NOBODY = 65534
# Its processes and mounts end with the first, and it has no network to pull from.
APART = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
IN_GUEST = "sbx_guest=" in Path("/proc/cmdline").read_text()


def podman(folder, *flags):
    (folder / "containers.conf").write_text(
        '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n'
        "[containers]\ndefault_ulimits = []\n"
    )
    # As Red Hat's hosts do with their subscription keys.
    (folder / "secrets").mkdir()
    (folder / "secrets/key").write_text("host")
    (folder / "mounts.conf").write_text(f"{folder}/secrets:/run/secrets\n")
    flags += (f"--default-mounts-file={folder}/mounts.conf",)
    return [
        *["env", f"HOME={folder}", f"XDG_RUNTIME_DIR={folder}", f"TMPDIR={folder}"],
        f"CONTAINERS_CONF={folder}/containers.conf",
        *["podman", *flags, f"--root={folder}/data", f"--runroot={folder}/state"],
        *["--storage-driver=overlay", "system", "service", "--time=0"],
        f"unix://{folder}/engine.sock",
    ]


def rootless(folder, command):
    """Root runs it as nobody, with subordinate ids that only its own mount namespace shows."""
    if os.geteuid() != 0:
        return command
    os.chown(folder, NOBODY, NOBODY)
    (folder / "ids").write_text("nobody:200000:65536\n")
    script = 'mount --bind ids /etc/subuid && mount --bind ids /etc/subgid && "$@"'
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [*APART, "sh", "-c", script, "sh", *as_nobody, *command]


def borrow(folder, *programs):
    """Copies programs to where nobody can execute them."""
    (folder / "bin").mkdir()
    for name in programs:
        shutil.copy(shutil.which(name), folder / "bin")
    return folder / "bin"


def gvisor(folder):
    flags = ["--runtime-flag=ignore-cgroups", "--runtime-flag=network=none"]
    os.environ["SBX_TEST_PROVIDER"] += " --runtime=runsc"
    return rootless(folder, podman(folder, f"--runtime={borrow(folder, 'runsc')}/runsc", *flags))


def dockerd(folder):
    (folder / "daemon.json").write_text(json.dumps({"deprecated-key-path": f"{folder}/key"}))
    return f"""exec dockerd --bridge=none --iptables=false --pidfile={folder}/pid \\
        --config-file={folder}/daemon.json --data-root={folder}/data \\
        --host=unix://{folder}/engine.sock"""


def rootless_docker(folder):
    programs = borrow(folder, "dockerd", "containerd", "containerd-shim-runc-v2", "docker-init")
    variables = [
        f"HOME={folder}",
        f"XDG_RUNTIME_DIR={folder}",
        f"PATH={programs}:/usr/sbin:/usr/bin",
    ]
    apart = ["unshare", "--map-auto", "--map-root-user", "--mount", "--net"]
    script = f"mount -t tmpfs run /run && {dockerd(folder)} --rootless --exec-root=/run/docker"
    return rootless(folder, ["env", *variables, *apart, "sh", "-c", script])


def rootful_docker(folder):
    """Under emulation, dockerd would give up on a containerd that it had started itself."""
    script = f"""
        containerd --root={folder}/containerd &
        until ctr version >/dev/null; do sleep 1; done
        {dockerd(folder)} --exec-opt=native.cgroupdriver=cgroupfs \\
            --containerd=/run/containerd/containerd.sock
    """
    return ["sh", "-c", script]


ENGINES = {
    "podman": lambda folder: rootless(folder, podman(folder)),
    "docker": rootless_docker,
    "gvisor": gvisor,
    "podman-root": podman,
    "docker-root": rootful_docker,
}


def await_engine(service, log):
    deadline = time.monotonic() + 600
    while service.poll() is None and time.monotonic() < deadline:
        try:
            return ask("GET", "/_ping")
        except OSError:
            time.sleep(0.2)
    sys.exit(f"engine: it did not start:\n{log.read_text()[-3000:]}")


def load_image(folder):
    """SBX_TEST_ROOTFS names one that was made before, which is far quicker for the guest."""
    archive = Path(os.environ.get("SBX_TEST_ROOTFS", folder / "image.tar"))
    if not archive.exists():
        image.write(archive)
    query = f"fromSrc=-&repo={IMAGE}&changes=VOLUME%20/volume&changes=ENV%20PATH=/usr/bin:/bin"
    with archive.open("rb") as body:
        size = {"Content-Length": archive.stat().st_size, "Content-Type": "application/x-tar"}
        answer = ask("POST", f"/images/create?{query}", body, size)
    assert b'"error"' not in answer, answer


def main(kind, *command):
    if kind.endswith("-root") and not IN_GUEST:
        sys.exit(f"engine: {kind} is started only in the guest; use tests/providers/container")
    folder = Path(tempfile.mkdtemp(prefix="sbx-engine-"))
    os.environ.update(
        SBX_TEST_ENGINE=kind,
        SBX_TEST_ENGINE_SOCKET=f"{folder}/engine.sock",
        DOCKER_HOST=f"unix://{folder}/engine.sock",
        SBX_TEST_IMAGE=IMAGE,
        SBX_TEST_PROVIDER=f"--provider=container --image={IMAGE} "
        + os.environ.get("SBX_TEST_PROVIDER", ""),
        SBX_TEST_CENSUS=str(Path(__file__).resolve().with_name("engine_api.py")),
    )
    with (folder / "log").open("w") as log:
        service = subprocess.Popen(
            ENGINES[kind](folder), cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        await_engine(service, folder / "log")
        load_image(folder)
        return subprocess.call(command)
    finally:
        stop(service, folder)


def stop(service, folder):
    if service.args[0] == "unshare":
        service.kill()
    service.terminate()
    service.wait()
    if os.geteuid() != 0:
        for file in folder.glob("libpod/tmp/pause.pid"):
            os.kill(int(file.read_text()), 9)
        # The image's files belong to subordinate ids.
        subprocess.call(["unshare", "--map-auto", "--map-root-user", "rm", "-rf", folder])
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)

"""The cluster's one node: containerd and a kubelet in the guest of tests/guest.

Its network is QEMU's own, which ends at the loopback of the cluster's network namespace.
"""

import hashlib
import io
import json
import os
import tarfile
import tempfile
from pathlib import Path

import image
import machine

NAME = "localhost"  # the API server reaches the kubelet by this name, through a forwarded port
HOST = "10.0.2.2"
IMAGE = "localhost/sbx-test:1"
CACHE = machine.CACHE.with_name("libsandbox-kubernetes")
# Unpacked and not installed, which would start a daemon on this machine.
PACKAGES = ["containerd", "runc", "containernetworking-plugins"]

DEVICES = """
    -nodefaults -no-user-config -no-reboot -display none -accel tcg -cpu max,la57=off -smp 1 -m 4G
    -initrd initramfs -serial file:console -serial stdio -serial file:status
    -nic user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:10250-:10250
    -drive file=disk,format=raw,if=virtio,cache=unsafe
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
"""


def fetch():
    """Gives the kernel's folder. Its first call needs the network."""
    machine.CACHE = CACHE
    machine.MODULES = [*machine.MODULES, "virtio_net", "veth"]
    kernel = machine.fetch_kernel(os.environ.get("GUEST_KERNEL", "linux-image-amd64"))
    if not (CACHE / "engine").exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            machine.output("apt-get", "-qq", "download", *PACKAGES, cwd=folder)
            for package in Path(folder).glob("*.deb"):
                machine.output("dpkg", "-x", package, "engine", cwd=folder)
            Path(folder, "engine").rename(CACHE / "engine")
    return kernel


def write_images(folder):
    """The test image, and the same files as the image that holds a Pod's namespaces."""
    image.write(folder / "layer.tar", node=False)
    digest = hashlib.sha256((folder / "layer.tar").read_bytes()).hexdigest()
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/usr/bin:/bin"], "Cmd": ["sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    with tarfile.open(folder / "images.tar", "w") as archive:
        archive.add(folder / "layer.tar", "layer.tar")
        for name, value in ("config.json", config), ("manifest.json", manifest):
            entry, data = tarfile.TarInfo(name), json.dumps(value).encode()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def prepare(folder):
    """Gives the command that boots it, in the folder."""
    kernel = fetch()
    write_images(folder)
    script = str(Path(__file__).resolve().with_name("node-init"))
    machine.pack_initramfs(folder, kernel, [script, str(CACHE / "engine/usr"), IMAGE, NAME])
    with open(folder / "disk", "wb") as disk:
        disk.truncate(4 << 30)
    machine.output("/sbin/mkfs.ext4", "-q", "-E", "lazy_itable_init=0", folder / "disk")
    # At fixed addresses, the emulator can keep its translations of programs that start often.
    line = "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off norandmaps sbx_guest=2"
    return ["qemu-system-x86_64", *DEVICES.split(), "-kernel", kernel / "vmlinuz", "-append", line]

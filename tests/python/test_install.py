"""Each way to install gives a working package and command in a clean venv."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from command import ROOT, slow

# Nothing may come from the checkout or from its build folder.
ENV = {
    **{key: os.environ[key] for key in os.environ.keys() - {"PYTHONPATH", "LD_LIBRARY_PATH"}},
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}

CHECK = """
import importlib.metadata, importlib.resources, sys, libsandbox

assert libsandbox.__version__ == importlib.metadata.version("libsandbox")
assert (importlib.resources.files("libsandbox") / "py.typed").is_file()
assert all(sys.prefix in line for line in open("/proc/self/maps") if "libsandbox.so" in line)
print(libsandbox.run("import sys; print(sys.prefix)", warm=True).stdout, end="")
"""


def output(*command, cwd="/"):
    done = subprocess.run(
        command, cwd=cwd, env=ENV, capture_output=True, text=True, timeout=slow(900)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree, so that changes are tested before they are committed."""
    folder = tmp_path / "a clone"
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    for name in output("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
    for words in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]:
        output("git", *words, cwd=folder)
    return folder


@pytest.fixture
def venv(tmp_path):
    output(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def check_installed(venv, clone):
    shutil.rmtree(clone)
    assert output(venv / "bin/python", "-c", CHECK) == f"{venv}\n"
    assert output(venv / "bin/sbx", "run", "-l", "python", "-c", "print(6 * 7)") == "42\n"
    for binary in venv / "bin/sbx", *venv.glob("lib/**/libsandbox/*.so.0"), *venv.rglob("sbx-*"):
        assert "PATH)" not in output("readelf", "--dynamic", binary)


def test_from_a_clone(venv, clone):
    output(venv / "bin/pip", "install", ".", cwd=clone)
    assert output("git", "status", "--porcelain", cwd=clone) == ""
    check_installed(venv, clone)


def test_from_a_git_url(venv, clone):
    # pip cannot take a space in the URL of a local repository.
    clone = clone.rename(clone.with_name("clone"))
    output(venv / "bin/pip", "install", "git+" + clone.as_uri())
    check_installed(venv, clone)


def test_from_a_wheel(venv, clone, tmp_path):
    output(venv / "bin/pip", "wheel", "-w", tmp_path, clone)
    (wheel,) = tmp_path.glob("libsandbox-*-py3-none-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if name.endswith((".a", ".h", ".pyc"))]
    output(venv / "bin/pip", "install", "--no-index", wheel)
    check_installed(venv, clone)

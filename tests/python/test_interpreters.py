"""The calling interpreter is the default, wherever it is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from host import script

WHO = "import sys; print(sys.executable, sys.prefix, sys.version)"

# Uses each part of the package, on whichever version of Python runs it.
TOUR = f"""
    import asyncio, pickle, sys, libsandbox

    result = asyncio.run(libsandbox.arun({WHO!r}, on_output=lambda *_: None))
    assert pickle.loads(pickle.dumps(result)).to_dict()["status"] == "success", result
    with libsandbox.Sandbox(warm=True, preload=["ssl", "sqlite3"], session=True) as box:
        assert box.run("import sys; sys.prefix").value == repr(sys.prefix)
    print(libsandbox.sanitize(result.stdout), end="")
"""


def installed(kind, patterns):
    found = [
        path
        for pattern in patterns
        for path in sorted(Path("/").glob(os.path.expanduser(pattern).lstrip("/")))
        if subprocess.run([path, "-c", "import sys; exit(sys.version_info < (3, 9))"]).returncode
        == 0
    ]
    skip = pytest.mark.skip(reason=f"no {kind} interpreter is installed")
    return [pytest.param(path, id=path.parts[-3]) for path in found] or [
        pytest.param(None, marks=skip)
    ]


@pytest.mark.parametrize(
    "python",
    installed("pyenv", [os.environ.get("PYENV_ROOT", "~/.pyenv") + "/versions/3*/bin/python"])
    + installed("conda", [os.environ.get("CONDA_PREFIX", "~/miniforge3") + "/bin/python"]),
)
def test_other_installation(python):
    assert script(TOUR, python) == script(WHO, python)


@pytest.mark.parametrize("flag", ["--symlinks", "--copies"])
def test_venv_shows_its_packages_and_not_the_project_around_it(tmp_path, flag):
    venv = tmp_path / "my project" / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", flag, venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "mine.py").write_text("print('mine')")
    (venv.parent / ".env").write_text("KEY=1")
    code = f"import mine, os; print(os.listdir({str(venv.parent)!r}))"
    source = f"import libsandbox; print(libsandbox.run({code!r}).stdout, end='')"
    assert script(source, venv / "bin" / "python") == "mine\n['.venv']\n"


@pytest.mark.parametrize("options", ["", "warm=True, preload='mine'", "session=True"])
def test_packages_installed_for_the_user_are_there(tmp_path, options):
    env = {**os.environ, "HOME": str(tmp_path)}
    folder = Path(script("import site; print(site.getusersitepackages(), end='')", env=env))
    folder.mkdir(parents=True)
    (folder / "mine.py").write_text("name = 'mine'")
    (tmp_path / ".local" / "share").mkdir()
    code = f"import mine, os; print(mine.name, os.listdir({str(tmp_path / '.local')!r}))"
    source = f"import libsandbox; print(libsandbox.run({code!r}, {options}).stdout, end='')"
    assert script(source, env=env) == "mine ['lib']\n"


def test_option_and_policy_file_choose_another(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "v"], check=True)
    (tmp_path / "policy").write_text("python = ./v\n")
    source = """
        import libsandbox
        for choice in {"python": "./v"}, {"policy": "policy"}:
            print(libsandbox.run("import sys; print(sys.prefix)", **choice).stdout, end="")
    """
    assert script(source, cwd=tmp_path) == f"{tmp_path}/v\n" * 2


@pytest.mark.parametrize("executable", ["/usr/bin/true", "", None])
def test_host_that_embeds_python_gets_the_systems(executable):
    source = f"""
        import sys, libsandbox
        sys.executable = {executable!r}
        print(libsandbox.run("print(1)").stdout, end="")
    """
    assert script(source) == "1\n"

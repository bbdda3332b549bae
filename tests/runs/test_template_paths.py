"""A warm template loads no code from a `write` folder, however the two are named."""

import pytest
from command import printed, refusal


@pytest.mark.parametrize(
    ("place", "env"), [("/sandbox/home", []), ("/lib2", ["PYTHONPATH=/a:/lib2/b"])]
)
def test_template_loads_nothing_from_a_writable_folder(tmp_path, place, env):
    assert "would load code" in refusal(write=f"{tmp_path}:{place}", env=env, warm="on")
    assert printed("print(1)", write=f"{tmp_path}:/out", env=env, warm="on") == "1\n"


@pytest.mark.parametrize("variable", ["PYTHONPATH", "LD_LIBRARY_PATH", "OPENSSL_MODULES"])
@pytest.mark.parametrize("writable", ["", "code", "code/inner"])
def test_template_loads_nothing_that_is_writable_under_another_name(tmp_path, writable, variable):
    for folder in "code/inner", "results":
        (tmp_path / folder).mkdir(parents=True)
    options = {"read": f"{tmp_path}:/project", "env": f"{variable}=/project/code", "warm": "on"}
    assert "would load code" in refusal(write=f"{tmp_path / writable}:/out", **options)
    assert printed("print(1)", write=f"{tmp_path}/results:/out", **options) == "1\n"


def test_template_takes_only_paths_for_places(tmp_path):
    options = {"write": f"{tmp_path}:/sandbox/work", "warm": "on"}
    switches = ["PYTHONUNBUFFERED=1", "PYTHONIOENCODING=utf-8", "LD_BIND_NOW=1"]
    assert printed("print(1)", env=switches, **options) == "1\n"
    for variable in "PYTHONPATH=lib", "PYTHONPATH=/a:", "PYTHONUSERBASE=u", "LD_PRELOAD=./a.so":
        assert "would load code" in refusal(env=variable, **options)


@pytest.mark.parametrize(
    ("write", "place", "env"),
    [
        ("/var/tmp/l", "/tmp/l", "PYTHONPATH"),
        ("/tmp/l", "/var/tmp/l", "PYTHONPATH"),
        ("/lib/python3/dist-packages", "", "UNUSED"),
        ("/etc", "", "UNUSED"),
    ],
)
def test_template_check_sees_through_the_roots_links(tmp_path, write, place, env):
    options = {"write": f"{tmp_path}:{write}", "env": f"{env}={place}", "warm": "on"}
    assert "would load code" in refusal(**options)


@pytest.mark.parametrize("variable", ["LD_PRELOAD=libm.so.6 /w/a.so", "LD_LIBRARY_PATH=/opt;/w"])
def test_template_check_splits_lists_as_the_loader_does(tmp_path, variable):
    assert "would load code" in refusal(write=f"{tmp_path}:/w", env=variable, warm="on")


@pytest.mark.parametrize("name", ["mine.pth", ".mine.pth"])
@pytest.mark.parametrize(
    ("part", "place", "env"),
    [
        ("", "/base", ["PYTHONUSERBASE=/base"]),
        ("", "/me/.local", ["HOME=/me"]),
        ("", "/sandbox/home/.local", []),
        ("lib/python3.11/site-packages", "/usr/lib/python3/dist-packages", []),
    ],
)
def test_template_check_finds_path_files_that_are_shown(tmp_path, name, part, place, env):
    site = tmp_path / "base/lib/python3.11/site-packages"
    site.mkdir(parents=True)
    (site / name).write_text("/w/lib\n")
    (tmp_path / "out").mkdir()
    shown = {"read": f"{tmp_path}/base/{part}:{place}", "env": env, "warm": "on"}
    assert name in refusal(write=f"{tmp_path}/out:/w", **shown)
    assert printed("print(1)", write=f"{tmp_path}/out:/out", **shown) == "1\n"

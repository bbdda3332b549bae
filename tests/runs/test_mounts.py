"""`read` and `write` show what was asked for, where it was asked for, and no more."""

import ctypes
import os
import subprocess
import threading

import pytest
from command import SBX, printed, refusal, run


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/inner").mkdir(parents=True)
    (tmp_path / "data/file").write_text("text\n")
    (tmp_path / "beside").write_text("private\n")
    return tmp_path / "data"


def bash(code, **options):
    return printed("set -e\n" + code, "bash", **options)


@pytest.mark.parametrize("how", ["read", "write"])
def test_path_is_shown_in_place_and_alone(data, how):
    assert bash(f"cat {data}/file; ls {data}/..", **{how: data}) == "text\ndata\n"
    assert bash(f"cat {data}/file; ls {data}", **{how: data / "file"}) == "text\nfile\n"


@pytest.mark.parametrize(
    "place",
    ["/data", "/a/b/c/", "/tmp/x", "/tmp", "/var/tmp/x", "/dev/shm/x", "/sandbox/work/x", "/etc/x"],
)
def test_path_is_shown_elsewhere(data, place):
    assert bash(f"cat {place}/file; echo new >{place}/new", write=f"{data}:{place}") == "text\n"
    assert (data / "new").read_text() == "new\n"


def test_showing_var_tmp_leaves_tmp_alone(data):
    assert bash("touch /tmp/own; ls /var/tmp", read=f"{data}:/var/tmp") == "file\ninner\n"


@pytest.mark.parametrize("name", ["with space", "größe", "a:b", "com,ma", "back\\slash", "[*]"])
def test_odd_names(data, name):
    folder = data.rename(data.with_name(name))
    assert bash(f"cat '{folder}/file'", read=folder) == "text\n"


@pytest.mark.parametrize("given", ["data", "./data/", "data/inner/..", "~/data", "link"])
def test_paths_as_people_write_them(data, given):
    (data.parent / "link").symlink_to("data")
    popen = {"cwd": data.parent, "env": {**os.environ, "HOME": str(data.parent)}}
    assert bash("cat /d/file", read=given + ":/d", popen=popen) == "text\n"


def test_dots_after_a_link_are_refused(data):
    (data.parent / "link").symlink_to("data/inner")
    assert f"name {data} if" in refusal(read=f"{data.parent}/link/..:/d")


def test_private_folder_can_be_read(data):
    (data / "file").chmod(0o600)
    data.chmod(0o700)
    assert bash(f"cat {data}/file", read=data) == "text\n"


def test_written_files_belong_to_the_folders_owner(data):
    if os.getuid() == 0:
        os.chown(data, 4321, 4322)
    bash(f"cd {data}; mkdir made; echo x >made/new; mv made/new .; chmod 640 new", write=data)
    made, folder = (data / "new").stat(), data.stat()
    assert (made.st_uid, made.st_gid, made.st_mode & 0o777) == (folder.st_uid, folder.st_gid, 0o640)


def test_files_move_between_scratch_and_a_write_folder(data):
    result = run(f"echo x >a; mv a {data}; mv {data}/file .", "bash", write=data)
    assert [file["name"] for file in result["files"]] == ["file"]
    assert sorted(os.listdir(data)) == ["a", "inner"]


def test_one_writable_file(data):
    bash("echo more >>/f; echo over >/f", write=f"{data}/file:/f")
    assert (data / "file").read_text() == "over\n"


def test_write_inside_read(data):
    bash(f"cd {data}; touch inner/yes; touch no || exit 0; exit 1", read=data, write=data / "inner")
    assert ((data / "inner/yes").exists(), (data / "no").exists()) == (True, False)


def test_read_inside_write(data):
    code = f"cd {data}; touch yes; touch inner/no || mv inner moved || exit 0; exit 1"
    bash(code, write=data, read=data / "inner")
    assert ((data / "yes").exists(), os.listdir(data / "inner")) == (True, [])


def test_read_wins_over_write_of_the_same_path(data):
    assert run(f"touch {data}/no", "bash", read=data, write=data)["exit_code"] == 1
    assert not (data / "no").exists()


def test_write_folder_as_the_working_directory(data):
    result = run("cat file >copy", "bash", write=f"{data}:/sandbox/work")
    assert (result["files"], (data / "copy").read_text()) == ([], "text\n")


def test_programs_in_a_shown_folder_run(data):
    (data / "tool").write_text("#!/bin/sh\necho ran\n")
    (data / "tool").chmod(0o755)
    assert bash("/d/tool", read=f"{data}:/d") == "ran\n"


def test_many_paths(tmp_path):
    paths = [tmp_path / str(number) for number in range(300)]
    for path in paths:
        path.write_text("x")
    assert bash(f"cat {tmp_path}/*", read=paths) == "x" * 300


@pytest.mark.parametrize("given", ["{data}/inner", "{data}/inner/", "{data}/inner/beside"])
def test_link_left_by_an_earlier_run_is_not_followed(data, given):
    bash(f"rmdir {data}/inner; ln -s {data.parent} {data}/inner", write=data)
    assert "leads out of" in refusal(write=data, read=given.format(data=data) + ":/x")


@pytest.mark.parametrize(
    ("shown", "listed"),
    [
        ("--read={data}/inner:/x", "/x"),
        ("--write={data}/inner:/x", "/x"),
        ("--read={data}/file:/d/inner/beside", "/d/inner/"),
    ],
)
def test_link_that_comes_and_goes_is_not_followed(data, tmp_path, shown, listed):
    (tmp_path / "unshown").touch()
    (data / "link").symlink_to(tmp_path)
    rename, done = ctypes.CDLL(None).renameat2, threading.Event()

    def exchange():
        while not done.is_set():
            assert rename(-1, bytes(data / "link"), -1, bytes(data / "inner"), 2) == 0

    command = [SBX, "run", f"--write={data}:/d", shown.format(data=data), "--", "ls", listed]
    thread = threading.Thread(target=exchange)
    thread.start()
    try:
        results = [subprocess.run(command, capture_output=True, text=True) for _ in range(200)]
    finally:
        done.set()
        thread.join()
    assert not any("unshown" in result.stdout for result in results)
    assert any("link" in result.stderr for result in results)


@pytest.mark.parametrize("option", ["read", "write"])
@pytest.mark.parametrize("place", ["/d", "/var/tmp/d"])
@pytest.mark.parametrize(("aim", "rest"), [("/usr/share", ""), ("/usr", "/share")])
def test_link_left_at_a_target_does_not_move_it(data, tmp_path, option, place, aim, rest):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/mark").touch()
    shown = {"read": [], "write": [f"{data}:{place}"]}
    shown[option].append(f"{tmp_path}/other:{place}/m{rest}")
    assert bash(f"ls {place}/m{rest}", **shown) == "mark\n"
    bash(f"rm -r {place}/m; ln -s {aim} {place}/m", write=f"{data}:{place}")
    assert "a link lies on the way" in refusal(**shown)


def test_link_left_at_a_target_makes_nothing_on_the_host(data, tmp_path):
    (tmp_path / "victim").mkdir()
    (data / "link").symlink_to(tmp_path / "victim")
    assert "/d/link/new" in refusal(write=f"{data}:/d", read=f"{tmp_path}/beside:/d/link/new")
    assert os.listdir(tmp_path / "victim") == []


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("{data}/missing", "missing: No such file"),
        ("{data}/pipe", "neither a folder nor a regular file"),
        ("{data}:/", "would cover"),
        ("{data}:/proc/x", "would cover"),
        ("{data}:/sandbox", "would cover"),
        ("{data}:/x/../proc", "would cover"),
        ("{data}:/usr/no-such-folder", "/usr/no-such-folder"),
        ("{data}/file:/etc", "/etc"),
    ],
)
def test_bad_path_is_named(data, given, named):
    os.mkfifo(data / "pipe")
    assert named in refusal(read=given.format(data=data))


def test_space_cannot_be_reserved_past_the_file_limit(tmp_path):
    code = f"cd {tmp_path}; touch a; fallocate --keep-size --length 4M a"
    assert run(code, "bash", write=tmp_path, disk="1M")["status"] == "error"
    assert (tmp_path / "a").stat().st_blocks == 0


def test_read_within_write_cannot_be_moved_aside(tmp_path):
    (tmp_path / "git/hooks").mkdir(parents=True)
    code = "cd /repo; touch git/index; mv git moved; mkdir -p git/hooks; touch git/hooks/planted"
    run(code, "bash", write=f"{tmp_path}:/repo", read=f"{tmp_path}/git/hooks:/repo/git/hooks")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["git", "hooks", "index"]
    run(code, "bash", write=f"{tmp_path}:/repo")
    assert (tmp_path / "git/hooks/planted").exists()


@pytest.mark.parametrize("aim", ["kept", "."])
def test_link_left_by_an_earlier_run_cannot_make_a_read_path_writable(tmp_path, aim):
    for name in "kept", "out":
        (tmp_path / name).mkdir()
    shown = {
        "write": [f"{tmp_path}:/w", f"{tmp_path}/out:/out"],
        "read": f"{tmp_path}/kept:/w/kept",
    }
    assert run(f"rmdir /w/out && ln -s {aim} /w/out", "bash", **shown)["status"] == "success"
    assert "follows a link in the writable folder" in refusal(**shown)


def test_writable_interpreter_cannot_lead_to_a_host_file(tmp_path):
    (tmp_path / "project/bin").mkdir(parents=True)
    (tmp_path / "private").write_bytes(b"\x7fELF and a secret")
    (tmp_path / "private").chmod(0o755)
    python = tmp_path / "project/bin/python"
    python.symlink_to(tmp_path / "private")
    code = f"cat {tmp_path}/private"
    assert "a secret" in printed(code, "bash", python=python, warm="off")
    assert "could point it anywhere" in refusal(
        code, "bash", python=python, write=python.parents[1]
    )

"""Shown paths within one another: `read` holds however it is spelled, and harmless links work."""

import os

import pytest
from command import printed, refusal, run


@pytest.fixture
def top(tmp_path):
    (tmp_path / "p/out/a/b/kept").mkdir(parents=True)
    (tmp_path / "p/out/a/b/kept/file").write_text("text\n")
    (tmp_path / "link").symlink_to("p")
    return tmp_path


def filled(paths, top):
    return [path.format(top) for path in paths]


@pytest.mark.parametrize(
    ("write", "read", "place"),
    [
        (["{}/p/out"], ["{}/p", "{}/p/out/a/b/kept"], "{}/p/out"),
        (["{}/p/out", "{}/p/out/a/b"], ["{}/p/out/a/b/kept"], "{}/p/out"),
        (["{}/p/out:/x", "{}/p/out/a/b:/y"], ["{}/p/out/a/b/kept:/y/kept"], "/x"),
        (["{}/p/out:/var/tmp/r"], ["{}/p/out/a/b/kept:/tmp/r/a/b/kept"], "/tmp/r"),
        (["{}/p/out:/tmp/r"], ["{}/p/out/a/b/kept:/var/tmp/r/a/b/kept"], "/tmp/r"),
        (["{}/link/out"], ["{}/p/out/a/b/kept"], "{}/link/out"),
        (["{}/p/out"], ["{}/link/out/a/b/kept"], "{}/p/out"),
        (["{}/p/out:/w"], ["{}/p/out/a/b/kept:/input"], "/w"),
    ],
)
def test_read_path_can_be_neither_changed_nor_moved_aside(top, write, read, place):
    code = f"cd {place.format(top)}; touch a/b/new; echo x >>a/b/kept/file; mv a/b a/c; mv a z"
    out = top / "p/out"
    run(code, "bash", write=filled(write, top), read=filled(read, top))
    assert (out / "a/b/kept/file").read_text() == "text\n"
    assert (out / "a/b/new").exists()
    run(code, "bash", write=filled(write[:1], top))
    assert (out / "z/c/kept/file").read_text() == "text\nx\n"


def test_several_read_paths_in_one_write_folder(top):
    out = top / "p/out"
    (out / "a/first").touch()
    code = "cd /w; mv a/b a/c; mv a z; touch a/b/new"
    run(code, "bash", write=f"{out}:/w", read=[out / "a/first", out / "a/b/kept"])
    assert sorted(os.listdir(out / "a/b")) == ["kept", "new"]


def test_write_folder_within_a_read_path_within_a_write_folder(top):
    out = top / "p/out"
    code = f"cd {out}; touch yes a/no a/b/yes a/b/kept/no"
    run(code, "bash", write=[out, out / "a/b"], read=[out / "a", out / "a/b/kept"])
    made = [path for path in out.rglob("*") if path.name in ("yes", "no")]
    assert sorted(made) == [out / "a/b/yes", out / "yes"]


@pytest.mark.parametrize("path", ["/bin/sh", "/usr/bin/python3", "/bin"])
def test_system_link_can_be_named(path):
    assert printed("sh -c 'python3 -c \"print(1)\"'", "bash", read=path) == "1\n"


def test_file_can_be_shown_in_place_of_a_system_link(top):
    shown = f"{top}/p/out/a/b/kept/file:/bin/sh"
    assert printed("cat /bin/sh", "bash", read=shown) == "text\n"


@pytest.mark.parametrize("text", ["out/a", "../p/out/a", "{}/p/out/a"])
def test_link_in_a_read_folder_can_be_named(top, text):
    current = top / "p/current"
    current.symlink_to(text.format(top))
    assert printed(f"ls {current}/", "bash", read=[top / "p", current]) == "b\n"
    printed(f"touch {current}/new", "bash", read=top / "p", write=current)
    assert (top / "p/out/a/new").exists()


def test_linked_project_in_a_read_folder(top):
    printed(f"touch {top}/link/out/new", "bash", read=top, write=top / "link/out")
    assert (top / "p/out/new").exists()


@pytest.mark.parametrize("text", ["/usr/share", "out", "m"])
def test_link_in_a_read_folder_does_not_move_another_path(top, text):
    (top / "other").mkdir()
    (top / "p/m").symlink_to(text)
    assert "link" in refusal(read=f"{top}/p:/p", write=f"{top}/other:/p/m")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make files of two owners")
@pytest.mark.parametrize("place", ["/in", "/w/a/b/kept"])
def test_read_path_lends_no_other_owners_files(top, place):
    out = top / "p/out"
    os.chown(out, 4321, 4321)
    (out / "a/key").write_text("private")
    (out / "a/key").chmod(0o600)
    shown = {"write": f"{out}:/w", "read": f"{out}/a/b/kept:{place}"}
    assert printed("cat /w/a/key; touch /w/a/no /w/yes; true", "bash", **shown) == ""
    assert ((out / "yes").exists(), (out / "a/no").exists()) == (True, False)


def test_folder_above_a_read_path_need_not_be_writable(top):
    out = top / "p/out"
    (out / "a").chmod(0o555)
    shown = {"write": f"{out}:/w", "read": f"{out}/a/b/kept/file:/in"}
    assert printed("cat /in", "bash", **shown) == "text\n"
    (out / "a").chmod(0o755)


def test_read_path_that_another_folder_covers_cannot_be_moved_aside(top):
    out = top / "p/out"
    (top / "other").mkdir()
    write = [f"{out}:/w", f"{top}/other:/w/a/b"]
    assert run("mv /w/a /w/z", "bash", write=write, read=f"{out}/a/b/kept:/in")["exit_code"]
    assert (out / "a/b/kept/file").exists()
    printed("mv /w/a /w/z", "bash", write=write)

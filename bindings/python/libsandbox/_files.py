"""The files that a run generated, and how to save them although it chose their names."""

from __future__ import annotations

import errno
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from ._errors import ArgumentError
from ._native import AnyPath, decode, lib

_FOLDER = os.O_PATH | os.O_DIRECTORY


class Files(dict[str, bytes]):
    """Each file's contents by its relative name. The contents are never sanitized."""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: <{len(data)} bytes>" for name, data in self.items())
        return f"{{{sizes}}}"

    def media_type(self, name: str) -> str:
        """A file's media type, judged from its first bytes and not from its name."""
        return decode(lib.sbx_media_type(self[name], len(self[name])))

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> list[Path]:
        """Writes the files beneath `folder`, making folders as needed, and gives their paths.

        No link beneath it is followed. Unless `overwrite` is set, a name that is taken raises
        FileExistsError before anything is written.
        """
        root = Path(os.fsdecode(folder))
        for name in self:
            if {"", ".", ".."} & set(name.split("/")):
                raise ArgumentError(errno.EINVAL, f"{name!r} is not a plain relative name")
            if not overwrite and os.path.lexists(root / name):
                raise FileExistsError(
                    errno.EEXIST, "File exists, and overwrite is not set", str(root / name)
                )
        root.mkdir(parents=True, exist_ok=True)
        for name, data in self.items():
            try:
                _write(root, name, data, overwrite)
            except OSError as error:
                error.filename = str(root / name)
                raise
        return [root / name for name in self]


def _write(root: Path, name: str, data: bytes, overwrite: bool) -> None:
    *parents, last = name.split("/")
    with ExitStack() as stack:
        folder = os.open(root, _FOLDER)
        stack.callback(os.close, folder)
        for part in parents:
            with suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
            folder = os.open(part, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, folder)
        # Replacing the entry, not its contents, keeps a link from being written through.
        if overwrite:
            with suppress(FileNotFoundError):
                os.unlink(last, dir_fd=folder)
        fd = os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        with open(fd, "wb") as file:
            file.write(data)

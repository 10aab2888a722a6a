"""Hidden places for output that is not yet whole, and what becomes of them after a kill."""

import filecmp
import hashlib
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

ABANDONED = 86_400  # s, after which another computer's scratch is taken to be
_HOST = hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]
_NAME = re.compile(r"\.[0-9a-f]{8}(?:-(?P<host>[0-9a-f]{8})-(?P<pid>\d+))?\.partial(\.\w+)?")


def within(folder: Path, suffix: str = "") -> Path:
    """A new path in this folder, which is first cleared of those that dead processes left."""
    for path in folder.glob(".*.partial*"):
        with suppress(OSError):  # another process may be clearing it too
            if _is_abandoned(path):
                _clear(path)
    return folder / f".{uuid.uuid4().hex[:8]}-{_HOST}-{os.getpid()}.partial{suffix}"


def _is_abandoned(path: Path) -> bool:
    if (name := _NAME.fullmatch(path.name)) is None:
        return False
    if name["host"] == _HOST:
        return not psutil.pid_exists(int(name["pid"]))
    return name["host"] is None or time.time() - path.lstat().st_mtime > ABANDONED


def _clear(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    if (path / "old").is_dir():
        _undo(path, path.parent)
    shutil.rmtree(path)


def swap(staged: Path, folder: Path, names: Iterable[str]) -> None:
    """Move the files of `staged/new` into the folder, and remove its other `names`.

    If one fails the old files are put back, and if the process dies the next write does that.
    """
    new = {path.name for path in (staged / "new").iterdir()}
    old = {name for name in {*names, *new} if (folder / name).exists()}
    for name in ("copies", "added"):
        (staged / name).mkdir()
    for name in new - old:
        (staged / "added" / name).touch()
    for name in old:
        try:
            os.link(folder / name, staged / "copies" / name)
        except OSError:  # memory sticks and many shares have no links
            shutil.copy2(folder / name, staged / "copies" / name)
    (staged / "copies").rename(staged / "old")
    try:
        for name in sorted(old | new, key=lambda own: (own == "summary.json", own)):
            if name in new:
                (staged / "new" / name).replace(folder / name)
            else:
                (folder / name).unlink()
    except BaseException:
        _undo(staged, folder)
        raise
    (staged / "old").rename(staged / "spent")


def _undo(staged: Path, folder: Path) -> None:
    for marker in (staged / "added").iterdir():
        (folder / marker.name).unlink(missing_ok=True)
    for copy in (staged / "old").iterdir():
        own = folder / copy.name
        if not (own.exists() and filecmp.cmp(own, copy)):  # a locked one has not changed
            copy.replace(own)
    (staged / "old").rename(staged / "spent")


def discard(staged: Path) -> None:
    """Unless it holds old files that could not be put back yet."""
    if not (staged / "old").exists():
        shutil.rmtree(staged, ignore_errors=True)

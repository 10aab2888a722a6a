"""Hidden scratch paths for unfinished output, and the move that puts it in a folder.

A scratch folder holds the `new` files. While they are moved into place it also holds `old`, with
a backup of each file that is replaced, and `added`, with an empty marker for each that is new.
So a scratch folder that has `old` belongs to an unfinished move, which can be rolled back.
"""

import errno
import filecmp
import hashlib
import os
import platform
import re
import shutil
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import psutil

# We cannot see whether a process on another computer is alive, so its scratch is kept this long.
FOREIGN_SCRATCH_LIFETIME_S = 86_400
LOCK_NAME = ".droptrack.lock"
LOCK_TIMEOUT_S = 300
_LOCKS_NOT_SUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_THREAD_LOCK = threading.Lock()
_HOST = hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]
_NAME = re.compile(r"\.[0-9a-f]{8}(?:-(?P<host>[0-9a-f]{8})-(?P<pid>\d+))?\.partial(\.\w+)?")


def new_path(folder: Path, suffix: str = "") -> Path:
    """Return an unused hidden path in a folder, after clearing up what killed writers left."""
    with suppress(OSError):
        if (folder / LOCK_NAME).exists() or _unfinished_moves(folder):
            with locked(folder):
                pass  # taking the lock rolls back, and releasing it removes its file
    for path in _scratch_paths(folder):
        with suppress(OSError):  # another process may be clearing it too
            if _is_abandoned(path):
                discard(path)
    return folder / f".{uuid.uuid4().hex[:8]}-{_HOST}-{os.getpid()}.partial{suffix}"


def _scratch_paths(folder: Path) -> list[Path]:
    return [path for path in folder.glob(".*.partial*") if _NAME.fullmatch(path.name)]


def _is_unfinished_move(path: Path) -> bool:
    return not path.is_symlink() and os.path.isdir(path / "old")  # noqa: PTH112 - it never raises


def _unfinished_moves(folder: Path) -> list[Path]:
    return [path for path in _scratch_paths(folder) if _is_unfinished_move(path)]


def _is_abandoned(path: Path) -> bool:
    """Whether the process that made a scratch path has ended."""
    name = _NAME.fullmatch(path.name)
    if name is None or name["host"] is None:  # the first release did not name the process
        return True
    if name["host"] == _HOST:
        return not psutil.pid_exists(int(name["pid"]))
    return time.time() - path.lstat().st_mtime > FOREIGN_SCRATCH_LIFETIME_S


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out of a folder, and roll back any move that was killed half-way."""
    with _THREAD_LOCK, _file_lock(folder) as is_exclusive:
        for staging in _unfinished_moves(folder):
            if is_exclusive or _is_abandoned(staging):
                _roll_back(staging)
                discard(staging)
        yield


@contextmanager
def _file_lock(folder: Path) -> Iterator[bool]:
    """Hold a lock that the system drops if we are killed. Yields False on a share without locks."""
    path = folder / LOCK_NAME
    lock = filelock.FileLock(path, LOCK_TIMEOUT_S, mode=0o666)  # other users must be able to lock
    try:
        lock.acquire()
    except filelock.Timeout:
        raise OSError(errno.EBUSY, "another run is still writing there", str(folder)) from None
    except OSError as error:
        if error.errno not in _LOCKS_NOT_SUPPORTED:
            raise
    try:
        yield lock.is_locked
    finally:
        # The file goes before the lock does, so a writer that waited on it starts over with a new
        # one. Windows cannot remove an open file, and there filelock removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()


def move_into_place(staging: Path, names: Iterable[str]) -> None:
    """Move a scratch folder's new files into its parent, and delete the parent's other `names`.

    The parent must be `locked`. If a move fails the old files are put back, and if the process is
    killed the next writer does that.
    """
    folder = staging.parent
    new = {path.name for path in (staging / "new").iterdir()}
    old = {name for name in {*names, *new} if (folder / name).exists()}
    _back_up(staging, replaced=old, added=new - old)
    try:
        # summary.json comes last, since a resumed batch takes it as the sign of a finished input.
        for name in sorted(old | new, key=lambda name: (name == "summary.json", name)):
            if name in new:
                (staging / "new" / name).replace(folder / name)
            else:
                (folder / name).unlink()
    except BaseException:
        _roll_back(staging)
        raise
    (staging / "old").rename(staging / "obsolete")


def _back_up(staging: Path, replaced: Iterable[str], added: Iterable[str]) -> None:
    (staging / "added").mkdir()
    for name in added:
        (staging / "added" / name).touch()
    (staging / "copies").mkdir()
    for name in replaced:
        try:
            os.link(staging.parent / name, staging / "copies" / name)
        except OSError:  # memory sticks and many shares have no hard links
            shutil.copy2(staging.parent / name, staging / "copies" / name)
    (staging / "copies").rename(staging / "old")  # so that `old` is never incomplete


def _roll_back(staging: Path) -> None:
    folder = staging.parent
    for marker in (staging / "added").iterdir():
        (folder / marker.name).unlink(missing_ok=True)
    for backup in (staging / "old").iterdir():
        target = folder / backup.name
        # A file that another program holds open cannot be replaced, but it has not changed either.
        if not (target.exists() and filecmp.cmp(target, backup)):
            backup.replace(target)
    (staging / "old").rename(staging / "obsolete")


def discard(path: Path) -> None:
    """Remove a scratch file or folder, unless it holds old files that are still to be put back."""
    if path.is_symlink() or path.is_file():
        with suppress(OSError):
            path.unlink()
    elif not _is_unfinished_move(path):
        shutil.rmtree(path, ignore_errors=True)

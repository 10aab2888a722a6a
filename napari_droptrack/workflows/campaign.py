"""Do one job for many inputs, into a folder each, carrying on past bad ones and finished ones."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from napari_droptrack.io.files import plain, read_json, safe_name
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.io.writing import check_destination, check_writable
from napari_droptrack.support.errors import AlreadyThere, InputError, expected
from napari_droptrack.support.progress import Mapper, Progress, Work, finish

Summary = dict[str, Any]


class Basis(NamedTuple):
    """All that a result depends on."""

    files: Sequence[Path]
    choices: dict[str, Any]  # by what a message calls them
    models: Sequence[Path] = ()  # beside the shipped ones


class Job(Protocol):
    """It is sent to the workers, so it holds only settings."""

    def files(self, folder: Path) -> Sequence[str]:
        """Those that it would replace there."""

    def basis(self, path: Path) -> Basis: ...

    def work(self, path: Path, folder: Path, overwrite: bool, record: Summary) -> Work[Summary]:
        """Writes summary.json, with the `record` in it."""

    def headline(self, summary: Summary) -> str: ...


class Outcome(NamedTuple):
    name: str
    summary: Summary
    error: str | None = None
    resumed: bool = False


def doing(job: Job, path: Path, folder: Path, overwrite: bool) -> Work[Summary]:
    """One input."""
    check_destination(folder, job.files(folder), overwrite, [path])
    record = {"fingerprint": _fingerprint(job.basis(path))}  # of the input as it was read
    return (yield from job.work(path, folder, overwrite, record))


def _fingerprint(basis: Basis) -> dict[str, str]:
    files = [(file.name, file.stat()) for file in basis.files if file.is_file()]
    models = [*sorted(SHIPPED.glob("*.safetensors")), *basis.models]
    parts = {
        "version of napari-droptrack": version("napari-droptrack"),
        "input": [(name, status.st_size, status.st_mtime_ns) for name, status in files],
        **basis.choices,
        "models": [zlib.crc32(file.read_bytes()) for file in models if file.is_file()],
    }
    return {name: hashlib.sha256(ascii(part).encode()).hexdigest() for name, part in parts.items()}


def _is_finished(job: Job, path: Path, folder: Path) -> bool:
    """Raises InputError where the folder holds results that would now come out otherwise."""
    check_writable(folder)  # which also undoes a write that was killed half-way
    if not (summary := folder / "summary.json").exists():
        return False
    earlier = read_json(summary).get("fingerprint")
    for name, part in _fingerprint(job.basis(path)).items():
        if not isinstance(earlier, dict) or earlier.get(name) != part:
            since = f", and the {name} changed since" if earlier else ""
            raise AlreadyThere(f"{folder} holds earlier results{since}")
    return True


def _outcome(job: Job, overwrite: bool, places: tuple[Path, Path]) -> Outcome:
    path, folder = places
    try:
        if not overwrite and _is_finished(job, path, folder):
            return Outcome(folder.name, read_json(folder / "summary.json"), resumed=True)
        return Outcome(folder.name, plain(finish(doing(job, path, folder, overwrite))))
    except Exception as error:  # one input must not end the night's run
        cause = expected(error) or repr(error)
        return Outcome(folder.name, {}, cause if path.name in cause else f"{path}: {cause}")


def folder_names(paths: Sequence[Path], taken: Sequence[str] = ()) -> list[str]:
    """Each input's stem, made longer only where two would share a folder."""
    names = [safe_name(path.name if path.is_dir() else path.stem) for path in paths]
    longer = (
        lambda path: f"{path.parent.name}_{path.name}",
        lambda path: f"{path.name[:60]}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}",
    )
    for rename in longer:
        uses = Counter(name.casefold() for name in (*names, *taken))
        names = [
            safe_name(rename(p)) if uses[n.casefold()] > 1 else n
            for n, p in zip(names, paths, strict=True)
        ]
    return names


def planned(
    job: Job, paths: Sequence[Path], out: Path, overwrite: bool, own_files: Sequence[str] = ()
) -> list[tuple[Path, Path]]:
    """Each input and its folder, once those and the campaign's own files are known to be free."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    out = out.resolve()
    names = folder_names(paths, own_files)
    plan = [(path, out / name) for path, name in zip(paths, names, strict=True)]
    finished = [not overwrite and _is_finished(job, *places) for places in plan]
    for (path, folder), done in zip(plan, finished, strict=True):
        if not done:
            check_destination(folder, job.files(folder), overwrite, [path])
    check_destination(out, own_files, overwrite or any(finished))
    return plan


def running(
    job: Job, plan: Sequence[tuple[Path, Path]], overwrite: bool, mapper: Mapper = map
) -> Work[list[Outcome]]:
    """Inputs that were finished earlier on the same basis are not done again."""
    outcomes = []
    yield Progress("Analysing", 0, len(plan))
    pending = iter(mapper(partial(_outcome, job, overwrite), plan))
    for path, folder in plan:
        try:
            outcome = next(pending)
        except InputError as error:
            outcome = Outcome(folder.name, {}, f"{path}: {error}")
        outcomes.append(outcome)
        name = outcome.name + " (done earlier)" * outcome.resumed
        report = "failed" if outcome.error else job.headline(outcome.summary)
        yield Progress("Analysing", len(outcomes), len(plan), finished=f"{name}: {report}")
    return outcomes

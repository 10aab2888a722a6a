"""Analyse one input into one folder, and tell whether a folder already holds that analysis."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from napari_droptrack.io.fields import sources as fields
from napari_droptrack.io.files import jsonable, read_json
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.io.pictures import sources as pictures
from napari_droptrack.io.projects import load_project
from napari_droptrack.io.writing import check_destination, check_writable
from napari_droptrack.results.fields.result import Dispersion
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.result import Result
from napari_droptrack.support.errors import AlreadyThere, InputError
from napari_droptrack.support.progress import Work
from napari_droptrack.volumes.settings import VolumeSettings
from napari_droptrack.workflows.analysis import analysis_steps
from napari_droptrack.workflows.export import Extras, export_steps, project_path
from napari_droptrack.workflows.volumes import volume_analysis_steps


class Detector(NamedTuple):
    """How one kind of input is analysed: pictures, or 3-D fields."""

    analysis_steps: Callable[..., Work[Any]]  # from an input and its settings to a result
    result_type: type[Result]
    files_of: Callable[[Path], Sequence[Path]]  # all that an input is read from
    model_settings: tuple[str, ...] = ()  # the settings that may name a model's file


DETECTORS = {  # by the type of their settings
    AnalysisSettings: Detector(
        analysis_steps,
        PictureResult,
        pictures.files_of,
        ("shape_model", "segmenter", "contents_model"),
    ),
    VolumeSettings: Detector(volume_analysis_steps, Dispersion, fields.files_of),
}


class Job(NamedTuple):
    """What to do with each input. It is sent to a cluster's workers, so it holds only settings."""

    settings: Any = AnalysisSettings()  # their type chooses the detector
    extras: Extras = Extras()
    keep: Path | None = None  # an earlier project, or its folder, whose corrections are kept

    @property
    def detector(self) -> Detector:
        return DETECTORS[type(self.settings)]

    def per_series(self, path: Path) -> dict[str, "Job"]:
        """A job for each series of a file that has several, unless one is chosen. Else this one."""
        names = []
        with suppress(InputError):  # any damage is reported when it is analysed
            names = pictures.series_in(path) if self.settings.series is None else []
        jobs = {
            name: self._replace(settings=self.settings.changed(series=number))
            for number, name in enumerate(names)
        }
        return jobs or {"": self}

    def check(self, path: Path, folder: Path, overwrite: bool) -> None:
        """Raises InputError if this input's results could not be written there."""
        files = self.extras.files(self.detector.result_type, folder)
        check_destination(folder, files, overwrite, [path])

    def steps(self, path: Path, folder: Path, overwrite: bool) -> Work[Result]:
        """Analyse the input at `path`, and export the result to `folder`."""
        self.check(path, folder, overwrite)
        record = {"fingerprint": self._fingerprint(path)}  # taken before the input can change
        kept = {"keep": load_project(project_path(self.keep))} if self.keep else {}
        result = yield from self.detector.analysis_steps(path, self.settings, **kept)
        yield from export_steps(result, folder, overwrite, self.extras, record)
        return result

    def is_finished(self, path: Path, folder: Path) -> bool:
        """Tell whether the folder holds these results. Raises AlreadyThere if it holds others."""
        check_writable(folder)  # which also undoes a write that was killed half-way
        if not (folder / "summary.json").exists():
            return False
        earlier = read_json(folder / "summary.json").get("fingerprint")
        if not isinstance(earlier, dict):
            raise AlreadyThere(f"{folder} holds earlier results")
        for name, part in self._fingerprint(path).items():
            if name not in earlier:
                raise AlreadyThere(f"{folder} holds results of another version of napari-droptrack")
            if earlier[name] != part:
                raise AlreadyThere(f"{folder} holds earlier results, and the {name} changed since")
        return True

    def _fingerprint(self, path: Path) -> dict[str, str]:
        """Hash each thing that the results depend on. The keys are used in error messages."""
        files = [
            (file.name, file.stat()) for file in self.detector.files_of(path) if file.is_file()
        ]
        models = sorted(SHIPPED.glob("*.safetensors"))
        models += [Path(getattr(self.settings, name)) for name in self.detector.model_settings]
        parts = {
            "version of napari-droptrack": version("napari-droptrack"),
            "input": [(name, status.st_size, status.st_mtime_ns) for name, status in files],
            "settings": jsonable(asdict(self.settings)),
            "choice of exports": self.extras,
            "models": [zlib.crc32(file.read_bytes()) for file in models if file.is_file()],
        }
        return {
            name: hashlib.sha256(ascii(part).encode()).hexdigest() for name, part in parts.items()
        }

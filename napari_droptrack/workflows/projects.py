"""A .droptrack project: a zip file that holds a whole result, and refers to its pictures."""

import json
import os
import tempfile
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import numpy as tensors

from napari_droptrack.errors import InputError
from napari_droptrack.io.files import check_version, plain, reading
from napari_droptrack.io.models import load_shape_model, shape_model_bytes
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.geometry import POINTS
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.workflows.filtering import passing
from napari_droptrack.workflows.following import Links
from napari_droptrack.workflows.result import Result
from napari_droptrack.workflows.settings import AnalysisSettings
from napari_droptrack.workflows.source import Source

SUFFIX, FORMAT, BATCH = ".droptrack", 2, 8192


def save_project(result: Result, path: PathLike, folder: PathLike | None = None) -> None:
    """`folder` is where the file will end up, if it is first written elsewhere."""
    source = asdict(result.source)
    arrays = {"pictures": source.pop("pictures"), "nests": result.nests}
    arrays |= {f"found/{name}": column.to_numpy() for name, column in result.found.items()}
    if (followed := result.followed) is not None:
        arrays["tracked"] = followed.sightings.droplet.to_numpy()
        arrays["tracks"] = followed.sightings.track.to_numpy()
    header = {
        "kind": "project",
        "format": FORMAT,
        "source": source,
        "relative_path": _relative(result.source.path, folder or Path(path).parent),
        "settings": asdict(result.settings),
        "shape_model": result.model.identity,
        "columns": list(result.found),
        "events": followed.events.to_dict("list") if followed else None,
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("project.json", json.dumps(plain(header), indent=2))
        archive.writestr(
            "arrays.safetensors",
            tensors.save({n: np.array(a, order="C") for n, a in arrays.items()}),
        )
        archive.writestr("shape-model.safetensors", shape_model_bytes(result.model))
        with archive.open("contours.f32", "w", force_zip64=True) as contours:
            for ids in np.array_split(np.arange(len(result.store)), len(result.store) // BATCH + 1):
                contours.write(result.store[ids].tobytes())


def load_project(path: PathLike) -> Result:
    with reading(path, "a project"), zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("project.json"))
        check_version(header, "project", FORMAT)
        arrays, store = tensors.load(archive.read("arrays.safetensors")), ContourStore()
        with archive.open("contours.f32") as contours:
            while chunk := contours.read(BATCH * POINTS * 8):
                store.append(np.frombuffer(chunk, "<f4").reshape(-1, POINTS, 2))
        found = pd.DataFrame({name: arrays[f"found/{name}"] for name in header["columns"]})
        if len(found) and found.droplet.max() >= len(store):
            raise InputError("is damaged: outlines are missing")
        with tempfile.TemporaryDirectory() as scratch:
            model = load_shape_model(archive.extract("shape-model.safetensors", scratch))
        record: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in header["source"].items()
        }
        record |= {
            "pictures": arrays["pictures"],
            "calibration": Calibration(**record["calibration"]),
        }
        source = Source(**record)
        # Pictures that were moved together with their project are found again.
        nearby = Path(path).parent / (header["relative_path"] or "")
        if (
            source.path
            and header["relative_path"]
            and not Path(source.path).exists()
            and nearby.exists()
        ):
            source = replace(source, path=str(nearby.resolve()))
        settings, links = AnalysisSettings(**header["settings"]), None
        if "tracks" in arrays:
            ids = arrays["tracked"] if header["format"] > 1 else _tracked_in_1(found, settings)
            links = Links(pd.Series(arrays["tracks"], ids), pd.DataFrame(header["events"]))
        return Result(source, settings, store, found, arrays["nests"], model, links)


def _tracked_in_1(found: pd.DataFrame, settings: AnalysisSettings) -> np.ndarray:
    """Format 1 has a track for each outline that passes the size filter, content or not."""
    large = found.diameter_px >= settings.min_diameter_px
    return found.droplet[passing(found, settings) & large].to_numpy()


def _relative(path: str | None, folder: PathLike) -> str | None:
    if path is None or Path(path).drive != Path(folder).resolve().drive:
        return None
    return Path(os.path.relpath(path, Path(folder).resolve())).as_posix()

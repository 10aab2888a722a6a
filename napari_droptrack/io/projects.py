"""A .droptrack project: a zip file that holds a whole result, and refers to its pictures."""

import json
import os
import tempfile
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from safetensors import numpy as tensors

from napari_droptrack.io.examining import examined
from napari_droptrack.io.files import check_version, plain, reading
from napari_droptrack.io.migrations import from_format_1
from napari_droptrack.io.models.shape import load_shape_model, shape_model_bytes
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.geometry import POINTS
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.edits import Edit
from napari_droptrack.results.pictures.findings import Findings, all_ids
from napari_droptrack.results.pictures.links import Links
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.support.errors import InputError

SUFFIX = ".droptrack"
FORMAT = 2
BATCH = 8192  # outlines
_EDITS = {kind.__name__: kind for kind in get_args(Edit)}


def save_project(result: PictureResult, path: PathLike, folder: PathLike | None = None) -> None:
    """Write a result, with its edits and its shape model but not its pictures, to one file.

    Args:
        result: What to save.
        path: The file. One that exists is replaced, but only once the new one is whole.
        folder: Where the file will end up, if it is first written elsewhere.
    """
    findings = result.findings
    source = asdict(findings.source)
    arrays = {"pictures": source.pop("exposures"), "nests": findings.nests}
    if (ticks := source.pop("ticks")) is not None:
        arrays["ticks"] = ticks
    arrays |= {f"found/{name}": column.to_numpy() for name, column in findings.table.items()}
    if (links := findings.links) is not None:
        arrays["tracks"] = links.track[findings.table.droplet].to_numpy()
    header = {
        "kind": "project",
        "format": FORMAT,
        "source": source,
        "relative_path": _relative(findings.source.path, folder or Path(path).parent),
        "settings": asdict(result.settings),
        "shape_model": findings.model.identity,
        "columns": list(findings.table),
        "events": links.events.to_dict("list") if links else None,
        "edits": [[type(edit).__name__, vars(edit)] for edit in result.edits],
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("project.json", json.dumps(plain(header), indent=2))
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        archive.writestr("arrays.safetensors", tensors.save(contiguous))
        archive.writestr("shape-model.safetensors", shape_model_bytes(findings.model))
        with archive.open("contours.f32", "w", force_zip64=True) as contours:
            count = len(findings.store)
            for ids in np.array_split(np.arange(count), count // BATCH + 1):
                contours.write(findings.store[ids].tobytes())


def load_project(path: PathLike) -> PictureResult:
    """The result in a .droptrack file of this or any earlier format. Its pictures are not read.

    Raises:
        InputError: If the file is damaged, or from a newer version.
    """
    with reading(path, "a project"), zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("project.json"))
        check_version(header, "project", FORMAT)
        arrays = tensors.load(archive.read("arrays.safetensors"))
        store = ContourStore()
        with archive.open("contours.f32") as contours:
            while chunk := contours.read(BATCH * POINTS * 8):
                store.append(np.frombuffer(chunk, "<f4").reshape(-1, POINTS, 2))
        with tempfile.TemporaryDirectory() as scratch:
            model = load_shape_model(archive.extract("shape-model.safetensors", scratch))
        table = pd.DataFrame({name: arrays[f"found/{name}"] for name in header["columns"]})
        source = _source(header, arrays, Path(path).parent)
        settings = AnalysisSettings(**header["settings"])
        findings = Findings(source, store, table, arrays["nests"], model, None)
        tracks = arrays.get("tracks")
        events = pd.DataFrame(header["events"])
        if header["format"] == 1:
            findings, edits = from_format_1(findings, settings, tracks, events)
        else:
            edits = tuple(_EDITS[name](**_from_json(fields)) for name, fields in header["edits"])
            if tracks is not None:
                links = Links(pd.Series(tracks, table.droplet.to_numpy()), events)
                findings = replace(findings, links=links)
        if all_ids(findings, edits).max(initial=-1) >= len(store):
            raise InputError("is damaged: outlines are missing")
        return PictureResult(findings, settings, load_shape_model, edits, examine=examined)


def _from_json(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has lists for tuples and, in a row of measures, null for NaN."""
    restored = {
        k: tuple(value) if isinstance(value, list) else value for k, value in fields.items()
    }
    if "row" in fields:
        restored["row"] = {k: np.nan if v is None else v for k, v in fields["row"].items()}
    return restored


def _source(header: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path) -> Source:
    record = _from_json(header["source"])
    record["calibration"] = Calibration(**record["calibration"])
    record.setdefault("as_stored", True)  # format 1 turned no picture
    source = Source(**record, exposures=arrays["pictures"], ticks=arrays.get("ticks"))
    # Pictures that were moved together with their project are found again.
    if source.path and header["relative_path"] and not Path(source.path).exists():
        nearby = folder / header["relative_path"]
        return replace(source, path=str(nearby.resolve())) if nearby.exists() else source
    return source


def _relative(path: str | None, folder: PathLike) -> str | None:
    if path is None or Path(path).drive != Path(folder).resolve().drive:
        return None
    return Path(os.path.relpath(path, Path(folder).resolve())).as_posix()

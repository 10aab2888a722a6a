"""A .droptrack project: a zip file that holds a whole result, and refers to its input.

A result is its findings (all that was found), its settings, and the user's edits. The zip holds:

    project.json             the header, with the source, settings, events and edits
    arrays.safetensors       the findings' columns as found/NAME, and other arrays
    shape-model.safetensors  the model that gave the shape codes
    contours.f32             the outlines as float32, for pictures only

The stored names must not change: "pictures" holds `exposures`, and "nests" holds `nested_pairs`.
"""

import json
import os
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from safetensors import numpy as tensors

from napari_droptrack.io.examining import examine_outline
from napari_droptrack.io.files import check_version, jsonable, reading
from napari_droptrack.io.migrations import (
    from_format_1,
    with_later_measures,
    with_later_source,
)
from napari_droptrack.io.models.shape import (
    load_shape_model,
    read_shape_model,
    read_solid_model,
    shape_model_bytes,
)
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.geometry import POINTS
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.edits import Edit, Edits, all_ids
from napari_droptrack.results.fields.findings import FieldFindings, FieldSource
from napari_droptrack.results.fields.result import Dispersion
from napari_droptrack.results.pictures.findings import Findings
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.result import Result
from napari_droptrack.support.errors import InputError
from napari_droptrack.tracking.links import Links
from napari_droptrack.volumes.field_type import FieldType
from napari_droptrack.volumes.geometry import Geometry
from napari_droptrack.volumes.settings import VolumeSettings

SUFFIX = ".droptrack"
FORMAT = 3
BATCH_OUTLINES = 8192
_EDIT_TYPES = {kind.__name__: kind for kind in get_args(Edit)}

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def save_project(result: Result, path: PathLike, folder: PathLike | None = None) -> None:
    """Write a result, with its edits and its shape model but not its input, to one file.

    Args:
        result: What to save, from `analyze` or `analyze_volume`.
        path: The file. One that exists is replaced, but only once the new one is whole.
        folder: Where the file will end up, if it is first written elsewhere.
    """
    findings = result.findings
    source = asdict(findings.source)
    arrays = {f"found/{name}": column.to_numpy() for name, column in findings.table.items()}
    if findings.links is not None:
        arrays["tracks"] = findings.links.track[findings.table.droplet].to_numpy()
    if isinstance(result, PictureResult):
        arrays |= {"pictures": source.pop("exposures"), "nests": findings.nested_pairs}
        ticks = source.pop("ticks")  # the frames' times, if they are uneven
        if ticks is not None:
            arrays["ticks"] = ticks
        if findings.appearance is not None:
            arrays["appearance"] = findings.appearance
    else:
        arrays["descriptors"] = findings.descriptors
    header = {
        "kind": "project",
        "format": FORMAT,
        "input": "pictures" if isinstance(result, PictureResult) else "field",
        "source": source,
        "relative_path": _relative_path(findings.source.path, folder or Path(path).parent),
        "settings": asdict(result.settings),
        "shape_model": findings.model.identity,
        "columns": list(findings.table),
        "events": findings.links.events.to_dict("list") if findings.links else None,
        "edits": _as_json(result.edits),
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("project.json", json.dumps(jsonable(header), indent=2))
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        archive.writestr("arrays.safetensors", tensors.save(contiguous))
        archive.writestr("shape-model.safetensors", shape_model_bytes(findings.model))
        if isinstance(result, PictureResult):
            _write_contours(findings.store, archive)


def load_project(path: PathLike) -> Result:
    """The result in a .droptrack file of this or any earlier format. Its input is not read.

    Raises:
        InputError: If the file is damaged, or from a newer version.
    """
    with reading(path, "a project"), zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("project.json"))
        check_version(header, "project", FORMAT)
        arrays = tensors.load(archive.read("arrays.safetensors"))
        table = pd.DataFrame({name: arrays[f"found/{name}"] for name in header["columns"]})
        # Formats 1 and 2 hold only pictures, and do not say so.
        load = _load_field_result if header.get("input") == "field" else _load_picture_result
        result = load(archive, header, arrays, table)
        return result.moved_to(_input_path(header, Path(path).parent))


def corrections_only_in(path: PathLike, result: Result) -> int:
    """Count the edits in the project at `path` that saving `result` over it would lose."""
    try:
        with reading(path, "a project"), zipfile.ZipFile(path) as archive:
            if json.loads(archive.read("project.json")).get("edits") == []:
                return 0  # as for most projects, which then need not be loaded
        saved = load_project(path)
    except InputError:
        return 0
    # Edits name droplets by id, so they mean the same only among the same droplets.
    is_same_run = _droplets(saved).equals(_droplets(result))
    kept = _as_json(result.edits) if is_same_run else []
    return sum(edit not in kept for edit in _as_json(saved.edits))


def _droplets(result: Result) -> pd.DataFrame:
    """The frame, place and size of all that was found."""
    return result.findings.table.filter(regex=r"^(frame|([zyx]|diameter)(_px)?)$")


def _load_picture_result(
    archive: zipfile.ZipFile, header: Header, arrays: Arrays, table: pd.DataFrame
) -> Result:
    record = _from_json(header["source"])
    record["calibration"] = Calibration(**record["calibration"])
    record.setdefault("as_stored", True)  # format 1 ignored a file's orientation
    source = Source(**record, exposures=arrays["pictures"], ticks=arrays.get("ticks"))
    settings = AnalysisSettings(**header["settings"])
    with archive.open("shape-model.safetensors") as file:
        model = read_shape_model(file)
    store = _read_contours(archive)
    findings = Findings(
        source,
        store,
        table,
        arrays["nests"],
        model,
        links=None,
        appearance=arrays.get("appearance"),
    )
    if "channels" not in record:
        findings = with_later_source(findings, settings)
    if header["format"] == 1:
        events = pd.DataFrame(header["events"])
        findings, edits = from_format_1(findings, settings, arrays.get("tracks"), events)
    else:
        edits = _read_edits(header)
        if "tracks" in arrays:
            findings = replace(findings, links=_read_links(header, arrays, table))
    if all_ids(findings.table, edits).max(initial=-1) >= len(findings.store):
        raise InputError("is damaged: outlines are missing")
    if "mode_cos" not in table:
        findings = with_later_measures(findings, settings)
    return PictureResult(findings, settings, load_shape_model, examine_outline, edits=edits)


def _load_field_result(
    archive: zipfile.ZipFile, header: Header, arrays: Arrays, table: pd.DataFrame
) -> Result:
    record = _from_json(header["source"])
    record |= {name: np.array(record[name], float) for name in ("times", "bounds", "spacing")}
    record["field_type"] = FieldType(*record["field_type"])
    record["geometry"] = Geometry.from_json(record["geometry"])
    source = FieldSource(**record)
    with archive.open("shape-model.safetensors") as file:
        model = read_shape_model(file) if source.is_planar else read_solid_model(file)
    links = _read_links(header, arrays, table)
    findings = FieldFindings(source, table, arrays["descriptors"], model, links)
    return Dispersion(findings, VolumeSettings(**header["settings"]), edits=_read_edits(header))


def _read_links(header: Header, arrays: Arrays, table: pd.DataFrame) -> Links:
    tracks = pd.Series(arrays["tracks"], table.droplet.to_numpy())
    return Links(tracks, pd.DataFrame(header["events"]))


def _write_contours(store: ContourStore, archive: zipfile.ZipFile) -> None:
    with archive.open("contours.f32", "w", force_zip64=True) as file:
        for ids in np.array_split(np.arange(len(store)), len(store) // BATCH_OUTLINES + 1):
            file.write(store[ids].tobytes())


def _read_contours(archive: zipfile.ZipFile) -> ContourStore:
    store = ContourStore()
    with archive.open("contours.f32") as file:
        while chunk := file.read(BATCH_OUTLINES * POINTS * 8):  # a point is two float32
            store.append(np.frombuffer(chunk, "<f4").reshape(-1, POINTS, 2))
    return store


def _as_json(edits: Edits) -> list[Any]:
    return jsonable([[type(edit).__name__, vars(edit)] for edit in edits])


def _read_edits(header: Header) -> Edits:
    return tuple(_EDIT_TYPES[name](**_from_json(fields)) for name, fields in header["edits"])


def _from_json(fields: dict[str, Any]) -> dict[str, Any]:
    """Turn JSON's lists back into tuples, and the nulls in a `row` of measures back into NaN."""
    restored = {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }
    if "row" in fields:
        row = fields["row"]
        restored["row"] = {name: np.nan if row[name] is None else row[name] for name in row}
    return restored


def _relative_path(path: str | None, folder: PathLike) -> str | None:
    if path is None or Path(path).drive != Path(folder).resolve().drive:
        return None
    return Path(os.path.relpath(path, Path(folder).resolve())).as_posix()


def _input_path(header: Header, folder: Path) -> Path | str | None:
    """Return the input's saved path or, if that is gone, its place relative to the project."""
    path, relative = header["source"]["path"], header["relative_path"]
    if path and relative and not Path(path).exists() and (folder / relative).exists():
        return (folder / relative).resolve()
    return path

"""Read an OpenFOAM case as it lies on disk: whole, decomposed, both, or still being written."""

import os
import re
import threading
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.io.fields import foam_files, patches
from napari_droptrack.io.fields.names import choose_field, offered
from napari_droptrack.io.fields.series import Series
from napari_droptrack.io.fields.vtk_files import import_pyvista, raising_vtk_errors
from napari_droptrack.io.files import natural_order, reading
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.units import several
from napari_droptrack.volumes.fields import Field
from napari_droptrack.volumes.geometry import Geometry
from napari_droptrack.volumes.settings import VolumeSettings

_TIME = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?")
_ROW = "row"  # The array that says where each cell's value stands in a field's file.


class _Time(NamedTuple):
    """Where one time is stored."""

    roots: tuple[Path, ...]  # The case itself, or its processors' folders.
    name: str  # Of the time's folder in each of those.
    mesh_time: float | None  # When its mesh was written, unless that is the one in constant/.
    written: int  # When its field was, in ns.


def is_case(path: Path) -> bool:
    """Tell whether a folder is an OpenFOAM case."""
    return (path / "system" / "controlDict").exists() or any(path.glob("*.foam"))


def open_case(path: Path, settings: VolumeSettings) -> Series:
    """Open a case's folder or .foam file. Only its folders are listed until a time is read."""
    import_pyvista()
    case = path if path.is_dir() else path.parent
    _refuse_collated(case)
    field = choose_field(_scalar_fields(case), settings.field)
    stored, lacking = _stored_times(case, field)
    places = list(stored.values())
    meshes = _Meshes(case, settings)

    def files(step: int) -> list[Path]:
        folders = (root / places[step].name for root in places[step].roots)
        return [foam_files.find(folder, field) or folder / field for folder in folders]

    def read(step: int) -> Field:
        parts = []
        for file in files(step):
            with reading(file, "a field"):
                parts.append(foam_files.read_values(file))
        return meshes.field(places[step], parts)

    times, notes = np.array(list(stored)), [f"the field is {field}"]
    if lacking:
        notes.append(f"it is missing at {several(len(lacking), 'time')}, first at {min(lacking):g}")
    written = [place.written for place in places]
    return Series(case.resolve().name, read, times, "m", "s", tuple(notes), written, files(-1))


def field_names(path: Path) -> list[str]:
    return offered(_scalar_fields(path if path.is_dir() else path.parent))


def _layouts(case: Path) -> list[tuple[Path, ...]]:
    """Return the case alone, and its processors' folders if it is decomposed."""
    processors = (path for path in case.glob("processor*") if path.name[9:].isdecimal())
    return list(filter(None, [(case,), tuple(sorted(processors, key=natural_order))]))


def _time_folders(root: Path) -> dict[float, str]:
    with os.scandir(root) as entries:
        names = [entry.name for entry in entries if _TIME.fullmatch(entry.name) and entry.is_dir()]
    return dict(sorted((float(name), name) for name in names))


def _refuse_collated(case: Path) -> None:
    for folder in filter(Path.is_dir, case.glob("processors[0-9]*")):
        readable = {time for roots in _layouts(case) for time in _time_folders(roots[0])}
        if set(_time_folders(folder)) - readable:
            raise InputError(
                f"its results are collated in {folder.name}; run reconstructPar -newTimes first"
            )


def _refuse_missing_processors(roots: tuple[Path, ...]) -> None:
    """Each processor's patches name its neighbours."""
    files = filter(
        None, (foam_files.find(root / "constant/polyMesh", "boundary") for root in roots)
    )
    listed = (patch for file in files for patch in foam_files.read_patches(file).values())
    named = {f"processor{patch['neighbProcNo']}" for patch in listed if "neighbProcNo" in patch}
    if missing := named - {root.name for root in roots}:
        raise InputError(f"is decomposed, but lacks {', '.join(sorted(missing))}")


def _scalar_fields(case: Path) -> list[str]:
    """Name the fields of the newest times. The very newest may have only some of them yet."""
    files: list[Path] = []
    for root, *_ in _layouts(case):
        for name in list(_time_folders(root).values())[-2:]:
            files += filter(foam_files.is_scalar_field, (root / name).iterdir())
    return sorted({file.name.removesuffix(".gz") for file in files})


def _stored_times(case: Path, field: str) -> tuple[dict[float, _Time], set[float]]:
    """Return the times that have the field, in order, and the later ones that lack it.

    Of a time that is stored twice, the newer file is taken.
    """
    stored: dict[float, _Time] = {}
    seen = set()
    for roots in _layouts(case):
        mesh_time = None
        for number, (time, name) in enumerate(_time_folders(roots[0]).items()):
            seen.add(time)
            folder = roots[0] / name
            with os.scandir(folder) as listing:
                entries = {entry.name.removesuffix(".gz"): entry for entry in listing}
            mesh_time = time if "polyMesh" in entries else mesh_time
            file = entries.get(field)
            if file is None or (number == 0 and foam_files.is_set_by_a_macro(Path(file))):
                continue
            written = file.stat().st_mtime_ns
            if time not in stored or written > stored[time].written:
                stored[time] = _Time(roots, name, mesh_time, written)
    if not stored:
        raise InputError(f"has no values of {field} yet")
    first = min(stored)
    return dict(sorted(stored.items())), {time for time in seen - set(stored) if time > first}


class _Meshes:
    """Reads a case's mesh, and keeps it for as long as the times that are read share it."""

    def __init__(self, case: Path, settings: VolumeSettings) -> None:
        self._case = case
        self._settings = settings
        self._lock = threading.Lock()
        self._key: Any = None
        self._rows: Field | None = None  # It holds the row of each cell's value.

    def field(self, time: _Time, parts: list[np.ndarray]) -> Field:
        """Lay the values of each of a time's files onto its mesh."""
        with self._lock:
            if self._rows is None or self._key != (time.roots, time.mesh_time):
                self._rows = None  # Two meshes need not be in memory together.
                self._rows, self._key = self._read(time), (time.roots, time.mesh_time)
            rows = self._rows
        if any(part.ndim == 0 for part in parts):
            counts = [rows.values.size] if len(parts) == 1 else _cell_counts(time)
            parts = [
                np.broadcast_to(part, count) for part, count in zip(parts, counts, strict=True)
            ]
        values = np.concatenate(parts)
        if len(values) != rows.values.size:
            raise InputError(
                f"time {time.name} has {len(values):,} values for {rows.values.size:,} cells"
            )
        return rows._replace(values=values[rows.values])

    def _read(self, time: _Time) -> Field:
        from napari_droptrack.io.fields import datasets

        sides, types = self._sides
        is_decomposed = time.roots != (self._case,)
        if is_decomposed:
            _refuse_missing_processors(time.roots)
        cells = _read_mesh(self._case, is_decomposed, time.mesh_time)["internalMesh"]
        cells.cell_data[_ROW] = np.arange(cells.n_cells)
        may_be_flat = self._settings.geometry != "3d" and bool(types - {"wall", "patch"})
        rows = datasets.to_field([cells], _ROW, may_be_flat, sides.suits_a_grid)
        geometry = rows.geometry
        assert geometry is not None
        if may_be_flat and geometry.flat_axis is None and types & {"empty", "wedge"}:
            raise InputError("its mesh is 2-D, but lies in no coordinate plane")
        return rows._replace(geometry=geometry._replace(mirrors=sides.mirrors, cyclic=sides.cyclic))

    @cached_property
    def _sides(self) -> tuple[Geometry, set[str]]:
        """The case's symmetry planes and cyclic sides, and the types of all its patches."""
        # The whole mesh is preferred, since processors divide the cyclic patches among them.
        for roots in _layouts(self._case):
            files = [foam_files.find(root / "constant" / "polyMesh", "boundary") for root in roots]
            if all(files):
                break
        else:
            raise InputError("has no mesh in constant/polyMesh")
        used = {
            name: patch
            for file in filter(None, files)
            for name, patch in foam_files.read_patches(file).items()
            if int(patch["nFaces"]) > 0 and patch["type"] != "processor"
        }
        special = patches.special(used)
        shared = {patch["referPatch"] for patch in used.values() if "referPatch" in patch}
        if shared - set(special) and self._settings.periodic is None:
            raise InputError(
                "its cyclic sides lie between processors; put the mesh from before decomposePar "
                "into constant/polyMesh, or set periodic"
            )
        surfaces = {}
        if special:
            read = _read_mesh(self._case, roots != (self._case,), None, list(special))
            surfaces = {name: read["boundary"][name] for name in special}
        return patches.sides_of(special, surfaces), {patch["type"] for patch in used.values()}


def _read_mesh(
    case: Path, is_decomposed: bool, time: float | None, patch_names: list[str] | None = None
) -> Any:
    """Read a case's cells, or some of its patches, with no field."""
    # pyvista's reader would look for the whole mesh first, which a decomposed case may lack.
    from vtkmodules.vtkIOParallel import vtkPOpenFOAMReader

    reader = vtkPOpenFOAMReader()
    # VTK needs the name of a file in the case, but never reads it.
    reader.SetFileName(str(next(case.glob("*.foam"), case / "system" / "controlDict")))
    reader.SetCaseType(reader.DECOMPOSED_CASE if is_decomposed else reader.RECONSTRUCTED_CASE)
    reader.CreateCellToPointOff()
    with raising_vtk_errors():
        reader.UpdateInformation()
        reader.DisableAllCellArrays()
        reader.DisableAllPointArrays()
        reader.DisableAllLagrangianArrays()
        reader.DisableAllPatchArrays()
        for name in [f"patch/{name}" for name in patch_names or ()] or ["internalMesh"]:
            reader.SetPatchArrayStatus(name, 1)
        if time is None:
            reader.Update()
        else:
            reader.UpdateTimeStep(time)
    return import_pyvista().wrap(reader.GetOutput())


def _cell_counts(time: _Time) -> list[int]:
    """Count each processor's cells, since a uniform field does not."""
    counts = []
    for root in time.roots:
        earlier = [name for at, name in _time_folders(root).items() if at <= float(time.name)]
        folders = (root / name / "polyMesh" for name in reversed(["constant", *earlier]))
        owners = (foam_files.find(folder, "owner") for folder in folders)
        counts.append(foam_files.count_cells(next(filter(None, owners))))
    return counts

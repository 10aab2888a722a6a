"""VTK files and OpenFOAM cases, through pyvista."""

import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.fields.series import Series
from napari_droptrack.support.errors import InputError, MissingExtra
from napari_droptrack.volumes.fields import Field, Grid, Mesh, check_size
from napari_droptrack.volumes.settings import VolumeSettings

_PHASES = re.compile(r"alpha.*|f|vof.*|.*fraction.*|phi|phase.*|level.?set|labels?", re.IGNORECASE)
_OTHERS = re.compile(r"p|p_rgh|pressure|T|temperature", re.IGNORECASE)
_COPIES = re.compile(r".*(_0|\.orig|Mean)|vtk.*")
EVEN = 1e-3  # of a cell, by which those of an even grid may differ


def open_solver_output(path: Path, settings: VolumeSettings) -> Series:
    """One file, a .pvd of many, or a case's folder or .foam file."""
    try:
        import pyvista
    except ImportError:
        raise MissingExtra("fields") from None
    is_foam = path.is_dir() or path.suffix.lower() == ".foam"
    case = path if path.is_dir() else path.parent
    reader: Any = _foam_reader(pyvista, case) if is_foam else pyvista.get_reader(path)
    times = np.array(getattr(reader, "time_values", None) or [0], float)
    _check_announced_size(reader, path)
    if is_foam:
        field = _chosen([own for own in reader.cell_array_names if own != "phi"], settings.field)
        reader.disable_all_cell_arrays()
        reader.enable_cell_array(field)
    lock = threading.Lock()

    def read(step: int) -> Field:
        with lock, pyvista.VtkErrorCatcher(send_to_logging=False) as errors:
            if hasattr(reader, "set_active_time_point") and reader.time_values:
                reader.set_active_time_point(step)
            data = reader.read()
        if failures := [event for event in errors.events if event.kind == "ERROR"]:
            raise InputError(f"is damaged: {failures[0].alert.splitlines()[0]}")
        return _field_of(pyvista, data, field if is_foam else settings.field)

    if not is_foam:
        return Series(path.stem, read, times)
    return Series(case.resolve().name, read, times, "m", "s", (f"the field is {field}",))


def _foam_reader(pyvista: Any, case: Path) -> Any:
    """VTK wants a file in the case, but never reads it."""
    marker = next(case.glob("*.foam"), case / "system" / "controlDict")
    later = [
        len([own for own in place.glob("[0-9]*") if own.is_dir()])
        for place in (case, case / "processor0")
    ]
    if later[1] > later[0]:  # it ran in parallel, and was not put together again
        reader = pyvista.POpenFOAMReader(marker)
        reader.case_type = "decomposed"
    else:
        reader = pyvista.OpenFOAMReader(marker)
    reader.cell_to_point_creation = False
    reader.skip_zero_time = False
    reader.disable_all_patch_arrays()
    reader.enable_patch_array("internalMesh")
    return reader


def _check_announced_size(reader: Any, path: Path) -> None:
    if path.suffix.lower() in (".vti", ".vtr", ".vtu"):
        with path.open("rb") as file:
            head = file.read(4096).decode("latin-1")
        if extent := re.search(r'WholeExtent="([-\d ]+)"', head):
            check_size(np.diff(np.array(extent[1].split(), float))[::2].clip(1))
        elif count := re.search(r'NumberOfCells="(\d+)', head):
            check_size([int(count[1])], "mesh")


def _chosen(names: list[str], wanted: str | None) -> str:
    names = [name for name in names if name == wanted or not _COPIES.fullmatch(name)]
    likely = [name for name in names if (name == wanted if wanted else _PHASES.fullmatch(name))]
    if len(likely) == 1 or (len(names) == 1 and not wanted and not _OTHERS.fullmatch(names[0])):
        return (likely or names)[0]
    lacks = f"has no field {wanted}" if wanted else "does not show which field is the phase"
    raise InputError(
        f"{lacks}; set field to one of: {', '.join(names)}" if names else "holds no field"
    )


def _field_of(pyvista: Any, data: Any, wanted: str | None) -> Field:
    if isinstance(data, pyvista.MultiBlock):
        blocks = data.recursive_iterator(skip_none=True, skip_empty=True)
        solid = [own for own in blocks if not isinstance(own, pyvista.PolyData)]  # not the patches
        data = solid[0] if len(solid) == 1 else pyvista.MultiBlock(solid).combine()
    scalars = {
        name: own
        for at in (data.point_data, data.cell_data)
        for name, own in at.items()
        if own.ndim == 1
    }
    name = _chosen(list(scalars), wanted)
    on_cells = name in data.cell_data
    if isinstance(data, pyvista.ImageData) and np.array_equal(data.direction_matrix, np.eye(3)):
        shape = np.maximum(np.array(data.dimensions[::-1]) - on_cells, 1)
        check_size(shape)
        spacing = np.array(data.spacing[::-1])
        origin = np.array(data.bounds[4::-2]) + on_cells * spacing / 2
        return Grid(np.asarray(scalars[name]).reshape(shape), tuple(spacing), tuple(origin))
    check_size([data.n_cells], "mesh")
    data = (data if on_cells else data.point_data_to_cell_data()).cast_to_unstructured_grid()
    if (ghosts := data.cell_data.get("vtkGhostType")) is not None:
        data = data.extract_cells(np.flatnonzero(ghosts == 0))
    values = np.asarray(data.cell_data[name])
    # The parts of a parallel run each have their own points, which would cut drops in two.
    return _as_grid(data, values) or Mesh(values, data.clean(produce_merge_map=False))


def _as_grid(data: Any, values: np.ndarray) -> Grid | None:
    """A box of equal cells is one, however it was stored."""
    low, high = np.reshape(data.bounds, (3, 2)).T[:, ::-1]
    spacing = np.ptp(np.reshape(data.get_cell(0).bounds, (3, 2)), axis=1)[::-1]
    if spacing.min() == 0:
        raise InputError("its cells are flat, so it is no field in 3-D")
    shape = np.round((high - low) / spacing).astype(int)
    if shape.prod() != len(values):
        return None
    spacing = (high - low) / shape
    places = (np.asarray(data.cell_centers().points, float)[:, ::-1] - low) / spacing - 0.5
    if np.abs(places - places.round()).max() > 10 * EVEN:
        return None
    grid = np.zeros(shape, values.dtype)
    grid[*places.round().astype(int).T] = values
    return Grid(grid, tuple(spacing), tuple(low + spacing / 2))

"""Read VTK files and OpenFOAM cases through pyvista, and turn its (x, y, z) into (z, y, x)."""

import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.fields.series import Series
from napari_droptrack.support.errors import InputError, MissingExtra
from napari_droptrack.volumes.fields import Field, Grid, Mesh, check_size
from napari_droptrack.volumes.settings import VolumeSettings

_PHASE_NAMES = re.compile(
    r"alpha.*|f|vof.*|.*fraction.*|phi|phase.*|level.?set|labels?", re.IGNORECASE
)
_NON_PHASE_NAMES = re.compile(r"p|p_rgh|pressure|T|temperature", re.IGNORECASE)
# These are a solver's old or averaged copies of a field, and VTK's own arrays.
_IGNORED_NAMES = re.compile(r".*(_0|\.orig|Mean)|vtk.*")
MAX_OFFSET_CELLS = 0.01  # A mesh is read as a grid if its cell centres lie this close to it.


def open_solver_output(path: Path, settings: VolumeSettings) -> Series:
    """Open a VTK file, a .pvd collection, or an OpenFOAM case's folder or .foam file."""
    try:
        import pyvista
    except ImportError:
        raise MissingExtra("fields") from None
    is_foam = path.is_dir() or path.suffix.lower() == ".foam"
    case = path if path.is_dir() else path.parent
    reader: Any = _foam_reader(pyvista, case) if is_foam else pyvista.get_reader(path)
    times = np.array(getattr(reader, "time_values", None) or [0], float)
    _check_announced_size(path)
    if is_foam:
        names = [name for name in reader.cell_array_names if name != "phi"]  # OpenFOAM's flux.
        field = _choose_field(names, settings.field)
        reader.disable_all_cell_arrays()
        reader.enable_cell_array(field)
    lock = threading.Lock()

    def read(step: int) -> Field:
        with lock, pyvista.VtkErrorCatcher(send_to_logging=False) as errors:
            if hasattr(reader, "set_active_time_point") and reader.time_values:
                reader.set_active_time_point(step)
            data = reader.read()
        failures = [event for event in errors.events if event.kind == "ERROR"]
        if failures:
            raise InputError(f"is damaged: {failures[0].alert.splitlines()[0]}")
        return _to_field(pyvista, data, field if is_foam else settings.field)

    if not is_foam:
        return Series(path.stem, read, times)
    notes = (f"the field is {field}",)
    return Series(case.resolve().name, read, times, length_unit="m", time_unit="s", notes=notes)


def _foam_reader(pyvista: Any, case: Path) -> Any:
    """Return a reader of a case's internal mesh, whether the case is whole or decomposed."""
    # VTK needs the name of a file in the case, but never reads it.
    marker = next(case.glob("*.foam"), case / "system" / "controlDict")
    is_decomposed = _count_times(case / "processor0") > _count_times(case)
    if is_decomposed:
        reader = pyvista.POpenFOAMReader(marker)
        reader.case_type = "decomposed"
    else:
        reader = pyvista.OpenFOAMReader(marker)
    reader.cell_to_point_creation = False
    reader.skip_zero_time = False
    reader.disable_all_patch_arrays()
    reader.enable_patch_array("internalMesh")
    return reader


def _count_times(folder: Path) -> int:
    return sum(path.is_dir() for path in folder.glob("[0-9]*"))


def _check_announced_size(path: Path) -> None:
    """Refuse an XML file whose header states too many cells, before it is loaded."""
    if path.suffix.lower() in (".vti", ".vtr", ".vtu"):
        with path.open("rb") as file:
            head = file.read(4096).decode("latin-1")
        if extent := re.search(r'WholeExtent="([-\d ]+)"', head):
            low, high = np.array(extent[1].split(), float).reshape(-1, 2).T
            check_size((high - low).clip(1))
        elif count := re.search(r'NumberOfCells="(\d+)', head):
            check_size([int(count[1])], "mesh")


def _choose_field(names: list[str], wanted: str | None) -> str:
    """Return the name of the field that holds the phase, or raise an error that lists them."""
    names = [name for name in names if name == wanted or not _IGNORED_NAMES.fullmatch(name)]
    if wanted:
        if wanted in names:
            return wanted
        problem = f"has no field {wanted}"
    else:
        likely = [name for name in names if _PHASE_NAMES.fullmatch(name)]
        if len(likely) == 1:
            return likely[0]
        if len(names) == 1 and not _NON_PHASE_NAMES.fullmatch(names[0]):
            return names[0]
        problem = "does not show which field is the phase"
    if not names:
        raise InputError("holds no field")
    raise InputError(f"{problem}; set field to one of: {', '.join(names)}")


def _to_field(pyvista: Any, data: Any, wanted: str | None) -> Field:
    """Convert a pyvista data set to a `Grid` where its cells allow, and otherwise to a `Mesh`."""
    if isinstance(data, pyvista.MultiBlock):
        blocks = data.recursive_iterator(skip_none=True, skip_empty=True)
        # The boundary patches are PolyData.
        solid = [block for block in blocks if not isinstance(block, pyvista.PolyData)]
        data = solid[0] if len(solid) == 1 else pyvista.MultiBlock(solid).combine()
    scalars = {
        name: array
        for arrays in (data.point_data, data.cell_data)
        for name, array in arrays.items()
        if array.ndim == 1
    }
    name = _choose_field(list(scalars), wanted)
    on_cells = name in data.cell_data
    if isinstance(data, pyvista.ImageData) and np.array_equal(data.direction_matrix, np.eye(3)):
        point_shape = np.array(data.dimensions[::-1])
        shape = np.maximum(point_shape - 1, 1) if on_cells else point_shape
        check_size(shape)
        spacing = np.array(data.spacing[::-1])
        corner, _ = _corners(data)
        origin = corner + spacing / 2 if on_cells else corner
        return Grid(np.asarray(scalars[name]).reshape(shape), tuple(spacing), tuple(origin))
    check_size([data.n_cells], "mesh")
    data = (data if on_cells else data.point_data_to_cell_data()).cast_to_unstructured_grid()
    ghosts = data.cell_data.get("vtkGhostType")
    if ghosts is not None:
        data = data.extract_cells(np.flatnonzero(ghosts == 0))
    values = np.asarray(data.cell_data[name])
    # Merge duplicate points, or a drop across two parts of a parallel run would be cut in two.
    return _as_grid(data, values) or Mesh(values, data.clean(produce_merge_map=False))


def _corners(data: Any) -> np.ndarray:
    """Return the lowest and the highest (z, y, x) of a data set or a cell."""
    return np.reshape(data.bounds, (3, 2)).T[:, ::-1]


def _as_grid(data: Any, values: np.ndarray) -> Grid | None:
    """Return a mesh as a `Grid` if it is a full box of equal cells, and otherwise None."""
    low, high = _corners(data)
    spacing = np.ptp(_corners(data.get_cell(0)), axis=0)
    if spacing.min() == 0:
        raise InputError("its cells are flat, so it is no field in 3-D")
    shape = np.round((high - low) / spacing).astype(int)
    if shape.prod() != len(values):
        return None
    spacing = (high - low) / shape
    indices = (np.asarray(data.cell_centers().points, float)[:, ::-1] - low) / spacing - 0.5
    if np.abs(indices - indices.round()).max() > MAX_OFFSET_CELLS:
        return None
    grid = np.zeros(shape, values.dtype)
    grid[*indices.round().astype(int).T] = values
    return Grid(grid, tuple(spacing), tuple(low + spacing / 2))

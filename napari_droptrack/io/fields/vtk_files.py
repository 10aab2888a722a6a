"""Read VTK files through pyvista."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.io.fields.names import choose_field, offered
from napari_droptrack.io.fields.series import Series
from napari_droptrack.support.errors import InputError, MissingExtra
from napari_droptrack.volumes.fields import Field, check_size
from napari_droptrack.volumes.settings import VolumeSettings

PARALLEL_SUFFIXES = (".pvti", ".pvtr", ".pvts", ".pvtu", ".pvtk")
COMPOSITE_SUFFIXES = (*PARALLEL_SUFFIXES, ".vtm", ".vtmb")  # These name other files.
SUFFIXES = (".vti", ".vtr", ".vts", ".vtu", ".vtp", ".vtk", ".vtkhdf", ".pvd", *COMPOSITE_SUFFIXES)


def import_pyvista() -> Any:
    try:
        import pyvista
    except ImportError:
        raise MissingExtra("fields") from None
    return pyvista


@contextmanager
def raising_vtk_errors() -> Iterator[None]:
    """VTK only logs its errors, and goes on with what it has."""
    pyvista = import_pyvista()
    with pyvista.vtk_verbosity("off"), pyvista.VtkErrorCatcher(send_to_logging=False) as errors:
        yield
    failures = [event for event in errors.events if event.kind == "ERROR"]
    if failures:
        raise InputError(f"is damaged: {failures[0].alert.splitlines()[0]}")


def open_vtk(path: Path, settings: VolumeSettings) -> Series:
    """Open a VTK file, or a .pvd collection."""
    _check_announced_size(path)
    with raising_vtk_errors():
        reader = _reader_of(path)
    times = np.array(getattr(reader, "time_values", None) or [0], float)
    lock = threading.Lock()

    def read(step: int) -> Field:
        from napari_droptrack.io.fields import datasets

        with lock, raising_vtk_errors():
            if getattr(reader, "time_values", None):
                reader.set_active_time_point(step)
            blocks = _blocks_of(reader.read())
        name = choose_field(_scalar_names(blocks), settings.field)
        return datasets.to_field(blocks, name, may_be_flat=settings.geometry != "3d")

    return Series(path.stem, read, times)


def field_names(path: Path) -> list[str]:
    _check_announced_size(path)
    with raising_vtk_errors():
        return offered(_scalar_names(_blocks_of(_reader_of(path).read())))


class _StructuredPieces(NamedTuple):
    """A reader of .pvts, which pyvista lacks."""

    path: Path

    def read(self) -> Any:
        from vtkmodules.vtkIOXML import vtkXMLPStructuredGridReader

        reader = vtkXMLPStructuredGridReader()
        reader.SetFileName(str(self.path))
        reader.Update()
        return import_pyvista().wrap(reader.GetOutput())


def _reader_of(path: Path) -> Any:
    pyvista = import_pyvista()
    return _StructuredPieces(path) if path.suffix.lower() == ".pvts" else pyvista.get_reader(path)


def _blocks_of(data: Any) -> list[Any]:
    """Return the blocks that hold the field. Those of fewer dimensions are boundary patches."""
    pyvista = import_pyvista()
    blocks = [data]
    if isinstance(data, pyvista.MultiBlock | pyvista.PartitionedDataSet):
        blocks = [leaf for block in data if block is not None for leaf in _blocks_of(block)]
    blocks = [block for block in blocks if block.n_cells]
    dimensions = max((block.max_cell_dimensionality for block in blocks), default=0)
    return [block for block in blocks if block.max_cell_dimensionality == dimensions]


def _scalar_names(blocks: list[Any]) -> list[str]:
    arrays = (data.items() for block in blocks for data in (block.point_data, block.cell_data))
    return list({name: None for items in arrays for name, array in items if array.ndim == 1})


def _check_announced_size(path: Path) -> None:
    """Refuse an XML file whose header states too many cells, before it is loaded."""
    if path.suffix.lower() in (".vti", ".vtr", ".vts", ".vtu", *PARALLEL_SUFFIXES):
        with path.open("rb") as file:
            head = file.read(4096).decode("latin-1")
        if extent := re.search(r'WholeExtent="([-\d ]+)"', head):
            low, high = np.array(extent[1].split(), float).reshape(-1, 2).T
            check_size((high - low).clip(1))
        elif count := re.search(r'NumberOfCells="(\d+)', head):
            check_size([int(count[1])], "mesh")

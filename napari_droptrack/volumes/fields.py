"""The data model of a field at one time, and of the drops in it. Positions are (z, y, x)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.support.errors import InputError

MAX_CELLS = {"grid": 1024**3 // 2, "mesh": 30_000_000}


class Grid(NamedTuple):
    """A field on a box of equal cells."""

    values: np.ndarray
    spacing: tuple[float, ...] = (1, 1, 1)
    origin: tuple[float, ...] = (0, 0, 0)  # The centre of the first cell.


class Mesh(NamedTuple):
    """A field on cells of any shape and size."""

    values: np.ndarray  # One for each cell.
    cells: Any  # A pyvista data set.


Field = Grid | Mesh


class Surface(NamedTuple):
    """A closed surface of triangles that are all wound the same way."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3) indices of vertices.
    on_wall: np.ndarray  # Whether each face lies on a wall.

    @classmethod
    def empty(cls) -> "Surface":
        return cls(np.empty((0, 3)), np.empty((0, 3), np.int64), np.empty(0, bool))


class Drop(NamedTuple):
    volume: float
    centre: np.ndarray
    covariance: np.ndarray  # The second central moments of its volume.
    surface: Surface
    is_surface_net: bool = False  # If so, each successive pair of its faces forms a quad.


class FoundDrops(NamedTuple):
    """The drops of one time step."""

    drops: list[Drop]
    phase_volume: float  # The volume of the drops' phase in the whole field.
    spacing: np.ndarray  # The sides of a typical cell.
    bounds: np.ndarray  # The field's lowest and highest corner.


def check_size(shape: Sequence[int] | np.ndarray, kind: str = "grid") -> None:
    """Refuse a "grid" or "mesh" that is empty, or too large to analyse."""
    cells = np.prod(shape, dtype=float)
    if cells > MAX_CELLS[kind]:
        raise InputError(
            f"{cells:,.0f} cells are past the limit of {MAX_CELLS[kind]:,} for a {kind}"
        )
    if cells == 0:
        raise InputError("the field has no cells")

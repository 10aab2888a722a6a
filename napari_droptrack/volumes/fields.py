"""One time of a field, on a grid or on a mesh, and a drop in it. Places are (z, y, x)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.support.errors import InputError

MOST_CELLS = {"grid": 1024**3 // 2, "mesh": 30_000_000}


class Grid(NamedTuple):
    values: np.ndarray
    spacing: tuple[float, ...] = (1, 1, 1)
    origin: tuple[float, ...] = (0, 0, 0)  # the centre of the first cell


class Mesh(NamedTuple):
    values: np.ndarray  # by cell
    cells: Any  # a pyvista data set


Field = Grid | Mesh


class Surface(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray  # triangles that close it, all wound the same way
    on_wall: np.ndarray  # by face

    @classmethod
    def none(cls) -> "Surface":
        return cls(np.empty((0, 3)), np.empty((0, 3), np.int64), np.empty(0, bool))


class Drop(NamedTuple):
    volume: float
    centre: np.ndarray
    covariance: np.ndarray  # of its volume
    surface: Surface


class Found(NamedTuple):
    drops: list[Drop]
    total: float  # the volume of their phase in the whole field
    spacing: np.ndarray  # of a typical cell
    bounds: np.ndarray  # the field's two corners


def check_size(shape: Sequence[int] | np.ndarray, kind: str = "grid") -> None:
    if (cells := np.prod(shape, dtype=float)) > MOST_CELLS[kind]:
        raise InputError(
            f"{cells:,.0f} cells are past the limit of {MOST_CELLS[kind]:,} for a {kind}"
        )
    if cells == 0:
        raise InputError("the field has no cells")

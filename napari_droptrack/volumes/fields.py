"""The data model of a field at one time, and of the drops in it. Positions are (z, y, x)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.geometry import Geometry

MAX_CELLS = {"grid": 1024**3 // 2, "mesh": 30_000_000}
# What a face of a drop's surface is. A seam lies on a symmetry plane, a cyclic side or the axis.
FREE, WALL, SEAM = range(3)


class Grid(NamedTuple):
    """A field on a box of equal cells. A 2-D field has one cell along one of its three axes."""

    values: np.ndarray
    spacing: tuple[float, ...] = (1, 1, 1)
    origin: tuple[float, ...] = (0, 0, 0)  # The centre of the first cell.
    on_points: bool = False  # If so, its file's domain ends at the centres of the outer cells.
    geometry: Geometry | None = None  # As far as its file states it.

    @property
    def bounds(self) -> np.ndarray:
        """Its lowest and its highest corner."""
        return self.origin + (np.array([[0, 0, 0], self.values.shape]) - 0.5) * self.spacing


class Mesh(NamedTuple):
    """A field on cells of any shape and size. Those of a 2-D field are flat."""

    values: np.ndarray  # One for each site: a cell's centre or, if `on_points`, a point.
    cells: Any  # A pyvista UnstructuredGrid with no data.
    sites: np.ndarray
    sizes: np.ndarray  # The volume that each site stands for, or in a 2-D field the area.
    on_points: bool = False
    geometry: Geometry | None = None  # As far as its file states it.

    @property
    def bounds(self) -> np.ndarray:
        return bounds_of(self.cells)


Field = Grid | Mesh


class Surface(NamedTuple):
    """A closed surface of triangles, or in a 2-D field of segments, that all face outward."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3) or (m, 2) indices of vertices.
    kinds: np.ndarray  # FREE, WALL or SEAM, for each face.

    def only(self, rows: np.ndarray) -> "Surface":
        """Return these faces alone, with the vertices that they use."""
        used, renumbered = np.unique(self.faces[rows], return_inverse=True)
        faces = renumbered.reshape(-1, self.faces.shape[1])
        return Surface(self.vertices[used], faces, self.kinds[rows])

    def without_seams(self) -> "Surface":
        return self.only(self.kinds != SEAM) if SEAM in self.kinds else self


class Drop(NamedTuple):
    """A drop, or the piece of one that lies between the domain's sides."""

    volume: float  # In a planar field, it is per unit depth.
    centre: np.ndarray
    covariance: np.ndarray  # The second central moments of its volume.
    surface: Surface
    is_surface_net: bool = False  # If so, each successive pair of its faces forms a quad.
    is_endless: bool = False  # Whether it joins its own image for ever, as a periodic jet does.
    copies: float = 1  # How many such drops the whole has, of which the domain is a part.
    ring_radius: float = 0  # Of an axisymmetric drop that lies off the axis.


class Joint(NamedTuple):
    """Says that one piece goes on, beyond a side of the domain, in an image of another."""

    piece: int
    other: int
    step: np.ndarray  # The isometry that puts the other piece there.


class FoundDrops(NamedTuple):
    """The drops of one time step."""

    drops: list[Drop]
    phase_volume: float  # The volume of the drops' phase in the whole field.
    spacing: np.ndarray  # The sides of a typical cell.
    bounds: np.ndarray  # The field's lowest and highest corner.
    joints: Sequence[Joint] = ()  # While there are any, its drops are still in pieces.


def moments(points: np.ndarray, volumes: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the volume, the centre and the covariance of these volumes at these points."""
    volume = volumes.sum()
    centre = volumes @ points / volume
    offsets = points - centre
    return volume, centre, offsets.T * volumes @ offsets / volume


def bounds_of(data: Any) -> np.ndarray:
    """Return the lowest and the highest (z, y, x) of a pyvista data set or cell."""
    return np.reshape(data.bounds, (3, 2)).T[:, ::-1]


def check_size(shape: Sequence[int] | np.ndarray, kind: str = "grid") -> None:
    """Refuse a "grid" or "mesh" that is empty, or too large to analyse."""
    cells = np.prod(shape, dtype=float)
    if cells > MAX_CELLS[kind]:
        raise InputError(
            f"{cells:,.0f} cells are past the limit of {MAX_CELLS[kind]:,} for a {kind}"
        )
    if cells == 0:
        raise InputError("the field has no cells")

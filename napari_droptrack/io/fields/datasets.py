"""Turn pyvista's data sets into a `Grid` or a `Mesh`, and its (x, y, z) into (z, y, x)."""

from typing import Any

import numpy as np
import pyvista

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes.fields import Field, Grid, Mesh, bounds_of, check_size
from napari_droptrack.volumes.geometry import (
    ANGLE_TOLERANCE,
    AXISYMMETRIC,
    PLANAR,
    Geometry,
    Plane,
)
from napari_droptrack.volumes.mesh_faces import (
    NONE,
    centres_of,
    containing_cells,
    incidence,
    points_of,
)
from napari_droptrack.volumes.meshes import site_sizes

MAX_OFFSET_CELLS = 0.01  # A mesh is read as a grid if its cell centres lie this close to it.
_GHOSTS = "vtkGhostType"
_UNSEEN_CELL = 1 | 8 | 32  # VTK's flags for a duplicate, a refined and a hidden cell.
_HIDDEN_POINT = 2


def to_field(blocks: list[Any], name: str, may_be_flat: bool, may_be_grid: bool = True) -> Field:
    """Return one field from the blocks of a domain, as a `Grid` where its cells allow.

    Args:
        blocks: Data sets of one dimension. They may overlap.
        name: The array that holds the field.
        may_be_flat: Whether a mesh that is one cell thick stands for a 2-D field.
        may_be_grid: Whether a box of equal cells may become a `Grid`.
    """
    on_points = not all(name in block.cell_data for block in blocks)
    if on_points and not all(name in block.point_data for block in blocks):
        raise InputError(f"some of its blocks lack the field {name}")
    first = blocks[0]
    if first.max_cell_dimensionality < 2:
        raise InputError("holds only points or lines, so it is no field")
    if len(blocks) == 1 and _is_upright_image(first) and _unseen_cells(first) is None:
        return _image_as_grid(first, name, on_points, may_be_flat)
    check_size([sum(block.n_cells for block in blocks)], "mesh")
    parts = _without_overlaps([_visible_cells(block, name, on_points) for block in blocks])
    mesh = parts[0] if len(parts) == 1 else pyvista.MultiBlock(parts).combine()
    # Merge duplicate points, or a drop across two parts of a parallel run would have a crease.
    mesh = mesh.clean(produce_merge_map=False, average_point_data=False)
    centres = centres_of(mesh)
    geometry = _flat_geometry(mesh, centres) if may_be_flat else None
    if geometry is None and mesh.max_cell_dimensionality < 3:
        where = "in no coordinate plane" if may_be_flat else "in a plane, so it cannot be 3d"
        raise InputError(f"holds only surfaces, which lie {where}")
    if geometry is not None:
        mesh = _flattened(mesh, geometry)
        centres = centres_of(mesh)
    geometry = geometry or Geometry()
    values = np.asarray(mesh[name])
    sites = points_of(mesh) if on_points else centres
    if may_be_grid and (grid := _as_grid(mesh, sites, values, on_points, geometry)):
        return grid
    mesh.clear_data()
    return Mesh(values, mesh, sites, site_sizes(mesh, on_points), on_points, geometry)


def _is_upright_image(data: Any) -> bool:
    is_image = isinstance(data, pyvista.ImageData)
    return is_image and np.array_equal(data.direction_matrix, np.eye(3))


def _image_as_grid(image: Any, name: str, on_points: bool, may_be_flat: bool) -> Grid:
    point_shape = np.array(image.dimensions[::-1])
    shape = point_shape if on_points else np.maximum(point_shape - 1, 1)
    check_size(shape)
    spacing = np.array(image.spacing[::-1])
    origin = bounds_of(image)[0] + spacing / 2 * (shape < point_shape)
    values = np.asarray((image.point_data if on_points else image.cell_data)[name]).reshape(shape)
    is_flat = may_be_flat and shape.min() == 1
    geometry = Geometry(PLANAR, int(shape.argmin())) if is_flat else Geometry()
    return Grid(values, tuple(spacing), tuple(origin), on_points, geometry)


def _unseen_cells(block: Any) -> np.ndarray | None:
    """Mark a block's ghost, refined and hidden cells, or return None if it has none."""
    is_unseen = block.cell_data.get(_GHOSTS, np.uint8(0)).astype(np.uint8) & _UNSEEN_CELL > 0
    is_hidden = block.point_data.get(_GHOSTS, np.uint8(0)).astype(np.uint8) & _HIDDEN_POINT > 0
    if is_hidden.any():
        is_unseen = is_unseen | (incidence(_bare_cells(block)) @ is_hidden > 0)
    return is_unseen if is_unseen.any() else None


def _bare_cells(block: Any) -> Any:
    bare = block.copy(deep=False)
    bare.clear_data()  # With its flags, VTK would turn hidden cells into empty ones.
    return bare.cast_to_unstructured_grid()


def _visible_cells(block: Any, name: str, on_points: bool) -> Any:
    """Return the cells of a block that count, with the field as their only data."""
    cells = _bare_cells(block)
    data = "point_data" if on_points else "cell_data"
    getattr(cells, data)[name] = getattr(block, data)[name]
    is_unseen = _unseen_cells(block)
    if is_unseen is not None:
        cells = _only(cells, ~is_unseen)
    if cells.n_cells and cells.min_cell_dimensionality < cells.max_cell_dimensionality:
        solid = cells.max_cell_dimensionality  # Gmsh and others list the boundary's faces too.
        sizes = cells.compute_cell_sizes().cell_data["Volume" if solid == 3 else "Area"]
        cells = _only(cells, sizes != 0)
    return cells


def _only(cells: Any, is_kept: np.ndarray) -> Any:
    return cells.extract_cells(np.flatnonzero(is_kept), pass_cell_ids=False, pass_point_ids=False)


def _without_overlaps(parts: list[Any]) -> list[Any]:
    """Where blocks overlap, keep the cells of the finest."""
    parts = [part for part in parts if part.n_cells]
    if not parts:
        raise InputError("all its cells are hidden")
    parts.sort(key=lambda part: np.ptp(bounds_of(part.get_cell(0)), axis=0).max())
    lows, highs = np.array([bounds_of(part) for part in parts]).swapaxes(0, 1)
    kept = []
    for number, part in enumerate(parts):
        low, high = lows[number], highs[number]
        shared = np.minimum(highs[:number], high) - np.maximum(lows[:number], low)
        overlaps = (shared >= 1e-6 * (high - low)).all(axis=1)
        for finer in np.flatnonzero(overlaps):
            if part.n_cells:
                centres = pyvista.PointSet(part.cell_centers(vertex=False).points)
                part = _only(part, containing_cells(parts[finer], centres) == NONE)
        kept.append(part)
    return [part for part in kept if part.n_cells]


def _flat_geometry(mesh: Any, centres: np.ndarray) -> Geometry | None:
    """Return the geometry of a mesh that is flat, a slab or a wedge one cell thick, else None."""
    thicknesses = np.ptp(bounds_of(mesh), axis=0)
    rounding = 1e-7 * thicknesses.max()
    is_flat = np.ptp(centres, axis=0) < MAX_OFFSET_CELLS * thicknesses + rounding
    if not is_flat.any():
        return None
    geometry = Geometry(PLANAR, int(np.where(is_flat, thicknesses, np.inf).argmin()))
    points = points_of(mesh)
    half_thickness = np.abs(points[:, geometry.flat_axis] - centres[0, geometry.flat_axis])
    if np.ptp(half_thickness) < MAX_OFFSET_CELLS * half_thickness.max() + rounding:
        return geometry
    # A wedge's thickness grows in proportion to the distance from its axis.
    places = points[:, geometry.axes]
    middle = places.mean(axis=0)
    slopes, *_ = np.linalg.lstsq(places - middle, half_thickness - half_thickness.mean())
    radial = int(np.abs(slopes).argmax())
    if abs(slopes[1 - radial]) > ANGLE_TOLERANCE * abs(slopes[radial]):
        raise InputError("it is a wedge whose axis runs along none of x, y and z")
    place = middle[radial] - half_thickness.mean() / slopes[radial]
    size = thicknesses[geometry.axes[radial]]
    place = 0 if abs(place) < 1e-4 * size else place  # It is rounding that it misses zero by.
    axis = Plane.across(geometry.axes[radial], place, -np.sign(slopes[radial]))
    return geometry._replace(kind=AXISYMMETRIC, axis=axis)


def _flattened(mesh: Any, geometry: Geometry) -> Any:
    """Return each cell's front face, laid into the mesh's middle plane."""
    middle = bounds_of(mesh)[:, geometry.flat_axis].mean()
    if mesh.max_cell_dimensionality == 3:
        skin = mesh.extract_surface(
            algorithm="dataset_surface", pass_pointid=False, pass_cellid=False
        )
        heights = centres_of(skin)[:, geometry.flat_axis]
        mesh = _only(skin, heights >= np.sort(heights)[-mesh.n_cells])
    points = points_of(mesh).copy()
    points[:, geometry.flat_axis] = middle
    mesh.points = points[:, ::-1].copy()
    return mesh


def _as_grid(
    mesh: Any, sites: np.ndarray, values: np.ndarray, on_points: bool, geometry: Geometry
) -> Grid | None:
    """Return a mesh as a `Grid` if its values lie on a full lattice, and otherwise None."""
    low, high = sites.min(axis=0), sites.max(axis=0)
    spacing = np.ptp(bounds_of(mesh.get_cell(0)), axis=0)
    spacing[spacing == 0] = spacing.max()
    steps = np.round((high - low) / spacing)
    if (steps + 1).prod() != len(values):
        return None
    spacing = np.where(steps > 0, (high - low) / steps.clip(1), spacing)
    indices = (sites - low) / spacing
    if np.abs(indices - indices.round()).max() > MAX_OFFSET_CELLS:
        return None
    grid = np.zeros((steps + 1).astype(int), values.dtype)
    grid[*indices.round().astype(int).T] = values
    return Grid(grid, tuple(spacing), tuple(low), on_points, geometry)

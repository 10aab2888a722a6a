"""The drops of a field on any other mesh. Their volumes are sums over the solver's own cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.volumes.field_type import FRACTION, LABELS, FieldType
from napari_droptrack.volumes.fields import Drop, Found, Mesh, Surface
from napari_droptrack.volumes.flooding import FURTHEST, TRACE
from napari_droptrack.volumes.shares import fractions


def sizes_of(mesh: Mesh) -> np.ndarray:
    return np.abs(mesh.cells.compute_cell_sizes(length=False, area=False).cell_data["Volume"])


def drops_in(mesh: Mesh, meaning: FieldType) -> Found:
    cells = mesh.cells.copy(deep=False)
    cells.clear_data()
    sizes = np.asarray(sizes_of(mesh), float)
    sides = np.cbrt(sizes)
    cells.cell_data["share"] = shares = _shares(cells, mesh.values, meaning, sides)
    centres = np.asarray(cells.cell_centers().points, float)[:, ::-1]
    bounds = np.reshape(cells.bounds, (3, 2)).T[:, ::-1]
    total = float(shares @ sizes)
    if not (core := np.flatnonzero(shares > 0.5)).size:
        return Found([], total, np.full(3, np.median(sides)), bounds)
    owner = _regions(cells, core, mesh.values[core] if meaning.holds == LABELS else 0)
    nearest = KDTree(centres[core])
    wet = np.flatnonzero(shares > TRACE)
    distance, which = nearest.query(centres[wet])
    near = distance <= FURTHEST * sides[wet]
    wet, which = wet[near], which[near]
    surfaces = _surfaces(cells, nearest, owner, sides[core])
    drops = []
    for drop, rows in pd.Series(wet).groupby(owner[which]):
        weights = shares[rows] * sizes[rows]
        centre = np.average(centres[rows], 0, weights)
        spread = (centres[rows] - centre).T * weights @ (centres[rows] - centre) / weights.sum()
        drops.append(Drop(weights.sum(), centre, spread, surfaces.get(drop, Surface.none())))
    return Found(drops, total, np.full(3, np.median(sides[core])), bounds)


def _shares(cells: Any, values: np.ndarray, meaning: FieldType, sides: np.ndarray) -> np.ndarray:
    if meaning.holds == LABELS:
        return (values != meaning.outside).astype(np.float32)
    if meaning.holds == FRACTION:
        return fractions(values, meaning)
    cells.cell_data["share"] = values.astype(float)
    slopes = cells.compute_derivative("share", preference="cell").cell_data["gradient"]
    return fractions(values, meaning, np.linalg.norm(slopes, axis=1) * sides)


def _regions(cells: Any, core: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
    """A drop's number for each of these cells."""
    part = cells.extract_cells(core)
    part.cell_data["row"] = np.arange(len(core))
    joined = part.connectivity("all").cell_data
    region = np.empty(len(core), int)
    region[joined["row"]] = joined["RegionId"]
    return (
        pd.DataFrame({"region": region, "label": labels})
        .groupby(["region", "label"], sort=False)
        .ngroup()
        .to_numpy()
    )


def _surfaces(
    cells: Any, nearest: KDTree, owner: np.ndarray, sides: np.ndarray
) -> dict[int, Surface]:
    """At one half, and closed by the part of the walls that each drop wets."""
    smooth = cells.cell_data_to_point_data()
    skin = smooth.extract_surface(algorithm="dataset_surface")
    free = _triangles(smooth.contour([0.5], "share"))
    wetted = _triangles(skin.clip_scalar(scalars="share", value=0.5, invert=False))
    if len(wetted):  # where fine cells meet coarse ones there is a skin too, and no wall
        normals = np.cross(wetted[:, 1] - wetted[:, 0], wetted[:, 2] - wetted[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        middles = wetted.mean(axis=1)
        beyond = middles + 0.2 * sides[nearest.query(middles[:, ::-1])[1], None] * normals
        wetted = wetted[np.atleast_1d(cells.find_containing_cell(beyond)) < 0]
    corners = np.concatenate([free, wetted])[..., ::-1]
    owners = owner[nearest.query(corners.mean(axis=1))[1]]
    groups = pd.Series(owners).groupby(owners).indices
    return {int(drop): _closed(corners[rows], rows >= len(free)) for drop, rows in groups.items()}


def _triangles(surface: Any) -> np.ndarray:
    """(n, 3, 3): the corners of each."""
    if surface.n_cells == 0:
        return np.empty((0, 3, 3))
    surface = surface.triangulate()
    return np.asarray(surface.points, float)[surface.regular_faces]


def _closed(corners: np.ndarray, on_wall: np.ndarray) -> Surface:
    """With both parts wound outward, and each vertex once."""
    cones = np.linalg.det(corners - corners.mean(axis=(0, 1)))
    for part in (on_wall, ~on_wall):
        if cones[part].sum() < 0:
            corners[part] = corners[part, ::-1]
    vertices, faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return Surface(vertices, faces.reshape(-1, 3), on_wall)

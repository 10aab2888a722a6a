"""Measure the size, area and proportions of a field's drops.

A drop's surface, at a fraction of one half, does not quite hold its volume. So it is first moved
along its normals. That gives a small sphere its true area, and leaves a thin film's as it is.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_droptrack.measures import droplets
from napari_droptrack.outlines import geometry as polygons
from napari_droptrack.outlines.triangles import face_vector
from napari_droptrack.support.compiling import compiled, contiguous
from napari_droptrack.support.devices import CPU, in_parallel
from napari_droptrack.volumes.fields import FREE, SEAM, WALL, Drop
from napari_droptrack.volumes.geometry import AXES, Geometry
from napari_droptrack.volumes.surface_nets import cut_quads_convexly

# The box around what a drop wets, or around all of an endless one.
CONTACT = [f"contact_{axis}_{end}" for end in ("low", "high") for axis in AXES]
DROPS_PER_JOB = 64


def measure_solids(drops: Sequence[Drop]) -> pd.DataFrame:
    """Return a table with a row of measures for each drop in 3-D.

    `sphericity` is Wadell's. The three axes are those of the ellipsoid of equal volume whose second
    moments are in the same proportions.
    """
    diameter = np.cbrt(6 / np.pi * np.array([drop.volume for drop in drops], float))
    jobs = [drops[start : start + DROPS_PER_JOB] for start in range(0, len(drops), DROPS_PER_JOB)]
    areas = chain.from_iterable(in_parallel(CPU, lambda job: list(map(_areas, job)), jobs))
    table, sphericity = _common_measures(drops, diameter, list(areas), np.pi * diameter**2)
    variances = np.linalg.eigvalsh(np.reshape([drop.covariance for drop in drops], (-1, 3, 3)))
    # An ellipsoid's axis is √20 standard deviations. The small term keeps every axis above zero.
    axes = np.sqrt(20 * variances.clip(0) + 1e-4 * diameter[:, None] ** 2)
    axes *= diameter[:, None] / np.cbrt(axes.prod(axis=1, keepdims=True))
    thickness, width, length = axes.T
    return table.assign(sphericity=sphericity, length=length, width=width, thickness=thickness)


def measure_planar(drops: Sequence[Drop], geometry: Geometry) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of measures of a planar field's drops, and their outlines about their centres.

    The volume is a drop's area in the plane and the area its perimeter, both per unit depth. The
    outlines have a radius of about 1, in units of the drop's own.
    """
    diameter = np.sqrt(4 / np.pi * np.array([drop.volume for drop in drops], float))
    lengths, loops = [], []
    for drop, radius in zip(drops, diameter / 2, strict=True):
        vertices, segments, kinds = drop.surface
        ends = vertices[segments] - drop.centre
        sizes, matched = (
            np.linalg.norm(np.diff(each, axis=1)[:, 0], axis=1)
            for each in (ends, _matched_outline(drop, geometry)[segments])
        )
        lengths.append(np.bincount(kinds, matched, minlength=3))
        # The moved outline of a thin film may cross itself, so the shape is that of the found one.
        is_outer = ((kinds != SEAM) | drop.is_endless) & (sizes > 1e-6 * radius)
        growth = matched.sum() / sizes.sum() if sizes.any() else 1
        loops.append(_outer_loop(ends[is_outer] * growth / radius, geometry))
    outlines = (
        polygons.resample(loops).astype(float) if loops else np.empty((0, polygons.POINTS, 2))
    )
    table, roundness = _common_measures(drops, diameter, lengths, np.pi * diameter)
    measured = droplets.measure(outlines, np.ones(2))
    sizes_2d = {name: measured[f"{name}_px"] * diameter / 2 for name in ("length", "width")}
    return table.assign(circularity=roundness**2, **sizes_2d, taylor=measured["taylor"]), outlines


def _common_measures(
    drops: Sequence[Drop], diameter: np.ndarray, areas: list[np.ndarray], least: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the columns that all drops have, and `least` over the area of each whole surface.

    `areas` has each drop's by kind of face, and `least` is that of the round drop of its volume.
    """
    by_kind = np.reshape(areas, (-1, 3)).astype(float)
    by_kind[by_kind.sum(axis=1) == 0, FREE] = 1e-300  # A drop with no surface is taken to be round.
    by_kind *= np.maximum(least / by_kind.sum(axis=1), 1)[:, None]
    z, y, x = np.reshape([drop.centre for drop in drops], (-1, 3)).T
    columns = {
        "z": z,
        "y": y,
        "x": x,
        "volume": np.array([drop.volume for drop in drops], float),
        "area": by_kind[:, FREE],
        "diameter": diameter,
        "wall": by_kind[:, WALL] > 1e-9 * least,
        "wetted_area": by_kind[:, WALL],
        "copies": np.array([drop.copies for drop in drops], float),
        "ring_radius": np.array([drop.ring_radius for drop in drops], float),
    }
    contacts = np.full((len(drops), 6), np.nan)
    for row, drop in enumerate(drops):
        vertices, faces, kinds = drop.surface
        if columns["wall"][row] or drop.is_endless:
            held = vertices if drop.is_endless else vertices[faces[kinds == WALL].ravel()]
            contacts[row] = *held.min(axis=0), *held.max(axis=0)
    table = pd.DataFrame(columns | dict(zip(CONTACT, contacts.T, strict=True)))
    return table, least / np.maximum(by_kind[:, FREE] + by_kind[:, WALL], least)


@compiled
def _offset(volume: float, enclosed: float, free_area: float, dimensions: int) -> float:
    """Return how far to move a surface outward. It is exact for a sphere, or a part of one."""
    if enclosed <= 0 or free_area <= 0:
        return 0.0
    radius = min(dimensions * enclosed / free_area, enclosed ** (1 / dimensions))
    return radius * ((volume / enclosed) ** (1 / dimensions) - 1)


def _areas(drop: Drop) -> np.ndarray:
    vertices, faces, kinds = drop.surface
    vertices, faces = contiguous(vertices - drop.centre), contiguous(faces, np.int64)
    return _matched_areas(vertices, faces, kinds, float(drop.volume), drop.is_surface_net)


@compiled
def _matched_areas(
    vertices: np.ndarray, faces: np.ndarray, kinds: np.ndarray, volume: float, are_quads: bool
) -> np.ndarray:
    """Move a surface to hold this volume, and return the area of each kind of face."""
    triangles = cut_quads_convexly(vertices, faces) if are_quads else faces
    areas, enclosed = _surface_integrals(vertices, triangles, kinds, are_quads)
    offset = np.sign(enclosed) * _offset(volume, abs(enclosed), areas[FREE], 3)
    _move_along_normals(vertices, faces, kinds, offset, are_quads)
    triangles = cut_quads_convexly(vertices, faces) if are_quads else faces
    matched, _ = _surface_integrals(vertices, triangles, kinds, are_quads)
    # What lies on the domain's sides grows with the rest, though its vertices stay.
    return areas * (matched[FREE] / areas[FREE] if areas[FREE] else 1.0)


@compiled
def _surface_integrals(
    vertices: np.ndarray, faces: np.ndarray, kinds: np.ndarray, are_quads: bool
) -> tuple[np.ndarray, float]:
    """Return the area of each kind of face, and the enclosed volume by the divergence theorem."""
    areas = np.zeros(3)
    enclosed = 0.0
    for face in range(len(faces)):
        z, y, x = face_vector(vertices, faces, face)  # The normal, as long as the face's area.
        first = faces[face, 0]
        enclosed += (z * vertices[first, 0] + y * vertices[first, 1] + x * vertices[first, 2]) / 3
        if are_quads and kinds[face] != FREE:  # A flat quad may be concave, and so fold over.
            other = face_vector(vertices, faces, face ^ 1)
            z, y, x = (z + other[0]) / 2, (y + other[1]) / 2, (x + other[2]) / 2
        areas[kinds[face]] += np.sqrt(z * z + y * y + x * x)
    return areas, enclosed


@compiled
def _move_along_normals(
    vertices: np.ndarray, faces: np.ndarray, kinds: np.ndarray, offset: float, are_quads: bool
) -> None:
    """Move the free faces' vertices in place. A quad acts as one face, however it was cut."""
    normals = np.zeros(vertices.shape)
    for face in range(len(faces)):
        if kinds[face] == FREE:
            z, y, x = face_vector(vertices, faces, face)
            for corner in range(3 + are_quads):
                # The fourth corner is the d of the next triangle acd, or the b of the last one abc.
                vertex = faces[face, corner] if corner < 3 else faces[face ^ 1, 2 - face % 2]
                normals[vertex, 0] += z
                normals[vertex, 1] += y
                normals[vertex, 2] += x
    for row in range(len(vertices)):
        size = np.sqrt(normals[row, 0] ** 2 + normals[row, 1] ** 2 + normals[row, 2] ** 2)
        for axis in range(3):
            vertices[row, axis] += offset * normals[row, axis] / max(size, 1e-300)


def _matched_outline(drop: Drop, geometry: Geometry) -> np.ndarray:
    """Return a planar drop's vertices about its centre, moved to hold its volume."""
    vertices, segments, kinds = drop.surface
    vertices = vertices - drop.centre
    outward = geometry.outward(vertices[segments])
    enclosed = np.vecdot(outward, vertices[segments[:, 0]]).sum() / 2
    free = outward[kinds == FREE]
    normals = np.zeros_like(vertices)
    np.add.at(normals, segments[kinds == FREE], free[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    return vertices + normals * _offset(
        drop.volume, enclosed, np.linalg.norm(free, axis=1).sum(), 2
    )


def _outer_loop(segments: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Chain (n, 2, 3) segments end to start from the outermost one, and return the (k, 2) loop."""
    loop: dict[int, None] = {}
    if len(segments):
        # Where an outline touches itself, a small step inward tells its two branches apart.
        starts, ends = (segments - 1e-3 * geometry.outward(segments)[:, None]).swapaxes(0, 1)
        _, following = KDTree(starts).query(ends)
        row = int(np.linalg.norm(starts, axis=1).argmax())
        while row not in loop:
            loop[row] = None
            row = following[row]
    points = segments[list(loop), 0][:, geometry.axes]
    if len(points) < 3 or polygons.signed_area(points) == 0:  # It is too small to have a shape.
        return polygons.to_points(np.exp(2j * np.pi * np.arange(polygons.POINTS) / polygons.POINTS))
    return points

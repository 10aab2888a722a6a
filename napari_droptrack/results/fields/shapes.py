"""Describe and rebuild the shapes of a field's drops: surfaces in 3-D, and outlines in a plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.outlines import geometry as polygons
from napari_droptrack.shape import fourier, pose, spherical
from napari_droptrack.shape.model import MAX_SHAPE_ERROR_RADII
from napari_droptrack.volumes.fields import Drop
from napari_droptrack.volumes.geometry import Geometry

# Vertices as (drops, n, 3) of z, y, x, and the faces that all drops share: triangles or segments.
Bodies = tuple[np.ndarray, np.ndarray]
Described = tuple[pd.DataFrame, np.ndarray]  # each drop's code and pose, and its descriptors
AXIS = ["axis_z", "axis_y", "axis_x"]
HARMONICS = 10  # of an outline


def describe_surfaces(drops: Sequence[Drop], model: Any) -> Described:
    """`shape_error` is the RMS distance from the surface itself to the rebuilt one, in radii."""
    surfaces = [drop.surface.without_seams() for drop in drops]
    centred = [
        surface.vertices - drop.centre for surface, drop in zip(surfaces, drops, strict=True)
    ]
    faces = (surface.faces for surface in surfaces)
    harmonics = list(map(spherical.describe_surface, centred, faces))
    descriptors = np.reshape(harmonics, (-1, len(spherical.DEGREES)))
    codes = model.encode(descriptors)
    rebuilt = model.zonal(codes)
    axes = spherical.best_axes(rebuilt, descriptors)
    errors = np.fromiter(map(spherical.rms_distance, centred, rebuilt, axes), float)
    return _table(codes, dict(zip(AXIS, axes.T, strict=True)), errors), descriptors


def describe_outlines(outlines: np.ndarray, model: Any) -> Described:
    """The descriptors are the real and imaginary parts of c₋ₙ … cₙ."""
    codes, angle, phase, errors = model.describe(outlines)
    descriptors = pose.normalise(polygons.fourier_coefficients(outlines, HARMONICS))
    table = _table(codes, {"angle_rad": angle, "phase_rad": phase}, errors)
    return table, np.ascontiguousarray(descriptors, complex).view(float)


def _table(codes: np.ndarray, poses: dict[str, np.ndarray], errors: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(codes, columns=["z1", "z2"]).assign(**poses, shape_error=errors)
    return table.assign(unfamiliar=~(errors <= MAX_SHAPE_ERROR_RADII))


def descriptor_names(is_planar: bool) -> list[str]:
    if is_planar:
        return [f"c{n}_{part}" for n in fourier.orders(HARMONICS) for part in ("re", "im")]
    return [f"c_{n}_{m}" for n in range(spherical.DEGREE + 1) for m in range(-n, n + 1)]


def from_descriptors(
    descriptors: np.ndarray, drops: pd.DataFrame, plane: Geometry | None
) -> Bodies:
    """Rebuild drops at their size and centre. `plane` is the geometry of a planar field."""
    if plane:
        coefficients = np.ascontiguousarray(descriptors, float).view(complex)
        return _placed_outlines(polygons.fourier_series(coefficients), drops, plane)
    directions, faces = spherical.globe()
    radii = descriptors @ spherical.basis(directions).T
    return _placed(radii[..., None] * directions, drops), faces


def from_codes(model: Any, drops: pd.DataFrame, plane: Geometry | None) -> Bodies:
    """Rebuild drops from z1, z2 and their pose."""
    codes = drops[["z1", "z2"]].to_numpy()
    if plane:
        outlines = model.rebuild(codes, drops.angle_rad.to_numpy(), drops.phase_rad.to_numpy())
        return _placed_outlines(outlines, drops, plane)
    descriptors = spherical.rotate_to_axes(model.zonal(codes), drops[AXIS].to_numpy())
    return from_descriptors(descriptors, drops, None)


def _placed_outlines(outlines: np.ndarray, drops: pd.DataFrame, plane: Geometry) -> Bodies:
    offsets = np.zeros((*outlines.shape[:2], 3))
    offsets[..., plane.axes] = outlines - polygons.centroid(outlines)[:, None]
    points = np.arange(polygons.POINTS)
    return _placed(offsets, drops), np.column_stack([points, np.roll(points, -1)])


def _placed(offsets: np.ndarray, drops: pd.DataFrame) -> np.ndarray:
    radii = drops.diameter.to_numpy()[:, None, None] / 2
    return drops[["z", "y", "x"]].to_numpy()[:, None] + radii * offsets

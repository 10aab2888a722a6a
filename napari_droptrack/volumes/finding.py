"""Decide a field's geometry, and find its whole drops."""

import numpy as np

from napari_droptrack.support.errors import InputError
from napari_droptrack.volumes import grids, meshes
from napari_droptrack.volumes.field_type import FieldType
from napari_droptrack.volumes.fields import WALL, Field, FoundDrops, Grid
from napari_droptrack.volumes.geometry import (
    AXES,
    AXISYMMETRIC,
    PLANAR,
    SOLID,
    Geometry,
    Plane,
    isometry,
    turn_of,
)
from napari_droptrack.volumes.settings import VolumeSettings
from napari_droptrack.volumes.unfolding import revolve, unfold


def find_drops(field: Field, field_type: FieldType, geometry: Geometry) -> FoundDrops:
    """Find the drops of one time step, each with all that lies beyond the domain's sides."""
    found = _find_pieces(field, field_type, geometry)
    drops = unfold(found, geometry)
    if geometry.kind == AXISYMMETRIC:
        drops = [revolve(section, geometry) for section in drops]
    return found._replace(drops=drops, joints=())


def _find_pieces(field: Field, field_type: FieldType, geometry: Geometry) -> FoundDrops:
    if isinstance(field, Grid):
        return grids.find_pieces(field, field_type, geometry)
    return meshes.find_pieces(field, field_type, geometry)


def decide_geometry(field: Field, field_type: FieldType, settings: VolumeSettings) -> Geometry:
    """Return the geometry that the field's file states, with what the settings add or replace."""
    stated = field.geometry or _geometry_of_shape(field)
    kind = stated.kind if settings.geometry == "auto" else settings.geometry
    if kind != SOLID and stated.flat_axis is None:
        raise InputError(f"it has several cells along each axis, so it cannot be {kind}")
    if settings.axis and kind != AXISYMMETRIC:
        raise InputError("an axis is only for an axisymmetric field; set geometry too")
    geometry = Geometry(kind, None if kind == SOLID else stated.flat_axis)
    sides = field.bounds
    if isinstance(field, Grid) and field.on_points:
        sides = sides + np.outer([0.5, -0.5], field.spacing)
    if kind == AXISYMMETRIC:
        axis = stated.axis
        if axis and settings.axis not in (None, AXES[stated.along]):
            raise InputError(f"it is a wedge about {AXES[stated.along]}, not {settings.axis}")
        geometry = geometry._replace(
            axis=axis or _axis(field, field_type, geometry, sides, settings)
        )

    mirrors, cyclic = stated.mirrors, stated.cyclic
    if settings.symmetry is not None:
        mirrors = tuple(
            Plane.across(axis, sides[end, axis], 2 * end - 1)
            for axis, end in settings.mirrored_sides
        )
    if settings.periodic is not None:
        shifts = np.diag(np.ptp(field.bounds, axis=0))[list(settings.wraps)]
        turning = [step for step in cyclic if turn_of(step) is not None and len(shifts)]
        cyclic = (*turning, *(isometry(np.eye(3), shift) for shift in shifts))
    geometry = _without_idle_sides(geometry._replace(mirrors=mirrors, cyclic=cyclic))
    if any(geometry.periods[plane.axis] for plane in geometry.mirrors):
        raise InputError("a side cannot be both periodic and a symmetry plane")
    return geometry


def _geometry_of_shape(field: Field) -> Geometry:
    """An array that is one cell thick is planar."""
    shape = field.values.shape
    return (
        Geometry(PLANAR, shape.index(1)) if isinstance(field, Grid) and 1 in shape else Geometry()
    )


def _axis(
    field: Field,
    field_type: FieldType,
    geometry: Geometry,
    sides: np.ndarray,
    settings: VolumeSettings,
) -> Plane:
    """Return the axis of a flat field. It lies at 0, or for an array along its first cells.

    Unless it is set, it runs along the one side at 0 that the drops touch. If that does not tell,
    it runs along x, as in Basilisk and Fluent.
    """
    planar = geometry._replace(kind=PLANAR)
    is_array = field.geometry is None
    planes = {}  # by the coordinate that runs along them
    for along, radial in (geometry.axes, geometry.axes[::-1]):
        low, high = sides[:, radial]
        planes[along] = Plane.across(radial, low * is_array, -1 if high >= -low else 1)
    if settings.axis:
        if AXES.index(settings.axis) not in planes:
            raise InputError(f"it is {planar}, so its axis cannot run along {settings.axis}")
        return planes[AXES.index(settings.axis)]
    found = _find_pieces(field, field_type, planar)
    surfaces = [piece.surface for piece in found.drops]
    wetted = [vertices[faces[kinds == WALL]] for vertices, faces, kinds in surfaces]
    near = found.spacing.min() / 4
    touched = [
        along
        for along, plane in planes.items()
        if any((plane.depth(segments) < near).all(axis=1).any() for segments in wetted)
    ]
    return planes[max(touched or planes)]


def _without_idle_sides(geometry: Geometry) -> Geometry:
    """Leave out the sides that a 2-D field's own geometry stands for: its faces and its axis."""
    if geometry.flat_axis is None:
        return geometry
    axis = geometry.axis
    idle = {geometry.flat_axis, *([axis.axis] if axis else [])}
    mirrors = tuple(plane for plane in geometry.mirrors if plane.axis not in idle)
    cyclic = tuple(
        step
        for step in geometry.cyclic
        if turn_of(step) is not None or np.abs(step[:3, 3]).argmax() not in idle
    )
    return geometry._replace(mirrors=mirrors, cyclic=cyclic)

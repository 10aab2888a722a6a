"""Make whole drops of the pieces that symmetry planes, cyclic sides and an axis leave."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from napari_droptrack.volumes.fields import SEAM, Drop, FoundDrops, Joint, Surface, moments
from napari_droptrack.volumes.geometry import ANGLE_TOLERANCE, Geometry, Plane, moved

MAX_IMAGES = 720  # Planes that give more meet at an angle that does not divide the circle.
SECTORS = 48  # The sides of the polygon that stands for a circle about the axis.


class _Image(NamedTuple):
    piece: int
    step: np.ndarray  # The isometry that puts the piece in its place in the whole drop.


def domains_in_whole(geometry: Geometry) -> int:
    """Count the mirror images of the domain that make up the whole: 4 for a quarter domain.

    Opposite planes would repeat it for ever, so they add none.
    """
    mirrors = [plane for plane in geometry.mirrors if not _has_opposite(plane, geometry)]
    joints = {0: [Joint(0, 0, plane.reflection) for plane in mirrors]}
    size = 1 + max((abs(plane.offset) for plane in mirrors), default=0)
    images, is_endless = _find_images(0, joints, np.zeros((1, 3)), ANGLE_TOLERANCE * size)
    return 1 if is_endless else len(images)


def _has_opposite(plane: Plane, geometry: Geometry) -> bool:
    sums = (plane.normal + other.normal for other in geometry.mirrors)
    return any(np.linalg.norm(normal) < ANGLE_TOLERANCE for normal in sums)


def unfold(found: FoundDrops, geometry: Geometry) -> list[Drop]:
    """Return each drop once, with all its pieces and their images in place."""
    pieces = found.drops
    if not (geometry.mirrors or found.joints):
        return pieces
    opposed = [plane.reflection for plane in geometry.mirrors if _has_opposite(plane, geometry)]
    joints = _by_piece(found.joints)
    # A pool between two mirrors has no whole, so it is not mirrored in them.
    joints_of_endless = _by_piece(
        joint
        for joint in found.joints
        if not any(np.array_equal(joint.step, step) for step in opposed)
    )
    centres = np.array([piece.centre for piece in pieces])
    domains = domains_in_whole(geometry)
    drops, used = {}, set()
    # The largest piece stays where it is, so that the drop's centre lies within the domain.
    for first in np.argsort([-piece.volume for piece in pieces]).tolist():
        if first in used:
            continue
        images, is_endless = _find_images(first, joints, centres, found.spacing.max())
        if is_endless:
            images, _ = _find_images(first, joints_of_endless, centres, found.spacing.max())
        numbers = {image.piece for image in images}
        used |= numbers
        drop = _joined([_placed(pieces[number], step) for number, step in images])
        drops[first] = drop._replace(
            is_endless=is_endless or any(pieces[number].is_endless for number in numbers),
            copies=domains * len(numbers) / len(images),
        )
    return [drops[first] for first in sorted(drops)]


def _by_piece(joints: Iterable[Joint]) -> Mapping[int, list[Joint]]:
    by_piece = defaultdict(list)
    for piece, other, step in joints:
        by_piece[piece].append(Joint(piece, other, step))
        by_piece[other].append(Joint(other, piece, np.linalg.inv(step)))
    return by_piece


def _find_images(
    first: int, joints: Mapping[int, list[Joint]], centres: np.ndarray, tolerance: float
) -> tuple[list[_Image], bool]:
    """Follow the joints from a piece, breadth first. Also tell whether they go on for ever.

    They do if they lead to a piece that is already there in the same orientation, but elsewhere.
    """
    images = [_Image(first, np.eye(4))]
    steps_of_piece = defaultdict(list, {first: [np.eye(4)]})
    is_endless = False
    for piece, place in images:
        for _, other, step in joints[piece]:
            step = place @ step
            for known in steps_of_piece[other]:
                if np.abs(known - step)[:3, :3].max() < ANGLE_TOLERANCE:
                    apart = moved(centres[other], known) - moved(centres[other], step)
                    is_endless |= bool(np.linalg.norm(apart) > tolerance)
                    break
            else:
                if len(steps_of_piece[other]) == MAX_IMAGES:
                    return images, True
                images.append(_Image(other, step))
                steps_of_piece[other].append(step)
    return images, is_endless


def _placed(piece: Drop, step: np.ndarray) -> Drop:
    linear = step[:3, :3]
    vertices, faces, kinds = piece.surface
    if np.linalg.det(linear) < 0:  # A reflection turns a surface inside out.
        faces = np.ascontiguousarray(faces[:, ::-1])
    return piece._replace(
        centre=moved(piece.centre, step),
        covariance=linear @ piece.covariance @ linear.T,
        surface=Surface(moved(vertices, step), faces, kinds),
    )


def _joined(pieces: Sequence[Drop]) -> Drop:
    """Join pieces by the parallel axis theorem. Each keeps its seams, so the surface is closed."""
    if len(pieces) == 1:
        return pieces[0]
    vertices, faces, kinds = zip(*(piece.surface for piece in pieces), strict=True)
    starts = np.cumsum([0, *map(len, vertices[:-1])])
    renumbered = [part + start for part, start in zip(faces, starts, strict=True)]
    surface = Surface(np.concatenate(vertices), np.concatenate(renumbered), np.concatenate(kinds))
    volumes = np.array([piece.volume for piece in pieces])
    volume, centre, between = moments(np.array([piece.centre for piece in pieces]), volumes)
    within = np.average([piece.covariance for piece in pieces], axis=0, weights=volumes)
    return Drop(volume, centre, between + within, surface)


def revolve(section: Drop, geometry: Geometry) -> Drop:
    """Return the body that a drop's section sweeps about the axis. Its volume is that already."""
    axis = geometry.axis
    assert axis is not None
    outward, across = -axis.normal, np.eye(3)[geometry.flat_axis]
    vertices, segments, kinds = section.surface
    depths = axis.depth(vertices)
    angles = np.linspace(0, 2 * np.pi, SECTORS, endpoint=False)[:, None]
    circle = np.cos(angles) * outward + np.sin(angles) * across
    on_axis = vertices - depths[:, None] * outward
    swept = on_axis[:, None] + depths.clip(0)[:, None, None] * circle  # (vertices, SECTORS, 3)
    here, onward = np.arange(SECTORS), np.roll(np.arange(SECTORS), -1)
    start, end = segments.T[..., None] * SECTORS
    triangles = [
        [start + here, end + here, end + onward],
        [start + here, end + onward, start + onward],
    ]
    faces = np.transpose(triangles, (2, 3, 0, 1)).reshape(-1, 3)

    radius = float(axis.depth(section.centre))
    mean_square_radius = radius**2 + outward @ section.covariance @ outward
    variances = np.full(3, mean_square_radius / 2)
    variances[geometry.along] = section.covariance[geometry.along, geometry.along]
    # The other half of a full section collapses onto the axis.
    is_on_axis = (depths[segments] < 1e-4 * radius).all(axis=1)
    kinds = np.where(is_on_axis, np.int8(SEAM), kinds)
    return section._replace(
        centre=section.centre - radius * outward,
        covariance=np.diag(variances),
        surface=Surface(swept.reshape(-1, 3), faces, kinds.repeat(2 * SECTORS)),
        ring_radius=0 if is_on_axis.any() else radius,
    )

"""Work out symmetry planes and cyclic sides from the faces of an OpenFOAM mesh's patches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from napari_droptrack.volumes.geometry import ANGLE_TOLERANCE, Geometry, Plane, isometry
from napari_droptrack.volumes.mesh_faces import points_of

Patches = Mapping[str, Mapping[str, str]]  # The entries of each patch in the `boundary` file.
MAX_PLANES = 6  # A `symmetry` patch of more planes than a box has is curved, and so a slip wall.


class _Patch(NamedTuple):
    centres: np.ndarray  # Of its triangles.
    areas: np.ndarray  # Their vector areas, which point out of the domain.

    @classmethod
    def of(cls, surface: Any) -> "_Patch":
        surface = surface.triangulate()
        a, b, c = points_of(surface)[surface.regular_faces].swapaxes(0, 1)
        return cls((a + b + c) / 3, np.cross(c - a, b - a) / 2)  # (z, y, x) is left-handed.

    @property
    def sizes(self) -> np.ndarray:
        return np.linalg.norm(self.areas, axis=1)

    @property
    def centre(self) -> np.ndarray:
        return np.average(self.centres, axis=0, weights=self.sizes)

    @property
    def normal(self) -> np.ndarray:
        total = self.areas.sum(axis=0)
        return total / np.linalg.norm(total)

    @property
    def extent(self) -> float:
        return float(np.linalg.norm(np.ptp(self.centres, axis=0)))


def special(patches: Patches) -> Patches:
    """Return the patches that are symmetry planes or cyclic."""
    return {
        name: patch
        for name, patch in patches.items()
        if patch["type"].startswith(("symmetry", "cyclic"))
    }


def sides_of(patches: Patches, surfaces: Mapping[str, Any]) -> Geometry:
    """Return the sides that the `special` patches make. `surfaces` has their faces from VTK."""
    faces = {name: _Patch.of(surface) for name, surface in surfaces.items()}
    mirrors: dict[str, Plane] = {}  # Several patches may lie in one plane.
    cyclic: list[np.ndarray] = []
    for name, patch in patches.items():
        if patch["type"].startswith("symmetry"):
            mirrors |= {
                f"{plane} {plane.normal.round(2) + 0}": plane for plane in _planes(faces[name])
            }
        elif (other := patch.get("neighbourPatch", "")) in faces and name < other:
            step = _isometry_between(faces[name], faces[other], patch)
            if step is not None and not any(_are_alike(step, known) for known in cyclic):
                cyclic.append(step)
    return Geometry(mirrors=tuple(mirrors.values()), cyclic=tuple(cyclic))


def _planes(patch: _Patch) -> list[Plane]:
    planes: list[Plane] = []
    left = patch.sizes > 0
    while left.any():
        if len(planes) == MAX_PLANES:
            return []
        first = (patch.sizes * left).argmax()
        normal = patch.areas[first] / patch.sizes[first]
        is_in = left & (patch.areas @ normal > (1 - ANGLE_TOLERANCE**2) * patch.sizes)
        heights = (patch.centres - patch.centres[first]) @ normal
        is_in &= np.abs(heights) <= ANGLE_TOLERANCE * patch.extent
        part = _Patch(patch.centres[is_in], patch.areas[is_in])
        normal = part.normal.round(6)  # The rest is the rounding of the mesh's points.
        normal /= np.linalg.norm(normal)
        planes.append(Plane(normal, float(part.centre @ normal)))
        left &= ~is_in
    return planes


def _isometry_between(first: _Patch, second: _Patch, entries: Mapping[str, str]) -> Any:
    """Return what takes a cyclic patch onto its neighbour, or None if they lie on each other."""
    start, end = first.centre, second.centre
    if np.linalg.norm(end - start) < ANGLE_TOLERANCE * min(first.extent, second.extent) / 10:
        return None  # So it is with the sliding interface around a stirrer.
    if "rotationAxis" in entries and "rotationCentre" in entries:
        axis, centre = (_vector(entries[name]) for name in ("rotationAxis", "rotationCentre"))
        turn, _ = Rotation.align_vectors([axis, end - centre], [axis, start - centre], [np.inf, 1])
    else:
        turn, _ = Rotation.align_vectors(-second.normal, first.normal)
    linear = turn.as_matrix() if turn.magnitude() > ANGLE_TOLERANCE else np.eye(3)
    return isometry(linear, end - linear @ start)


def _vector(text: str) -> np.ndarray:
    return np.array(text.strip("() ").split(), float)[::-1]


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two isometries join the same two sides."""
    sizes = np.array([1, 1, 1, np.linalg.norm(first[:3, 3]) + 1e-9])
    steps = (second, np.linalg.inv(second))
    return any((np.abs(first - step)[:3] < ANGLE_TOLERANCE * sizes).all() for step in steps)

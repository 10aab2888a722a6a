"""The triangles of all the drops at one time, or in a planar field their outlines' segments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.fields.result import Dispersion


class Mesh(NamedTuple):
    vertices: np.ndarray  # as (z, y, x), in the field's own unit
    faces: np.ndarray
    droplets: np.ndarray  # the id of the drop that each vertex belongs to

    @classmethod
    def join(
        cls, vertices: Sequence[np.ndarray], faces: Sequence[np.ndarray], droplets: np.ndarray
    ) -> "Mesh":
        """Make one mesh from the vertices and the faces of each drop."""
        if len(droplets) == 0:
            return cls(np.empty((0, 3)), np.empty((0, 3), int), droplets)
        counts = [len(points) for points in vertices]
        starts = np.cumsum([0, *counts[:-1]])
        renumbered = [triangles + start for triangles, start in zip(faces, starts, strict=True)]
        return cls(np.concatenate(vertices), np.concatenate(renumbered), droplets.repeat(counts))

    def select(self, droplets: np.ndarray) -> "Mesh":
        """Return the part of the mesh that belongs to these drops."""
        is_kept = np.isin(self.droplets, droplets) & np.isfinite(self.vertices).all(axis=1)
        new_index = np.cumsum(is_kept) - 1
        faces = self.faces[is_kept[self.faces].all(axis=1)]
        return Mesh(self.vertices[is_kept], new_index[faces], self.droplets[is_kept])

    def enclosing(self, point: np.ndarray) -> int | None:
        """Return the id of the drop whose outline winds around a point, by the last two axes."""
        ends = (self.vertices - point)[self.faces[:, :2], -2:] @ [1j, 1]
        turns = np.angle(ends[:, 1] * ends[:, 0].conj())
        windings = np.abs(np.bincount(self.droplets[self.faces[:, 0]], turns, minlength=1))
        return int(windings.argmax()) if windings.max() > np.pi else None

    def first_hit(self, start: np.ndarray, direction: np.ndarray) -> int | None:
        """Return the id of the first drop that a line meets, going in this direction."""
        corners = (self.vertices - start)[self.faces]
        # The line passes through a triangle if it passes all three edges on the same side.
        sides = np.cross(corners, np.roll(corners, -1, axis=1)) @ direction
        is_hit = ((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)) & sides.any(axis=1)
        if not is_hit.any():
            return None
        depths = corners[is_hit].mean(axis=1) @ direction
        nearest_face = self.faces[is_hit][depths.argmin()]
        return int(self.droplets[nearest_face[0]])


class Meshes(NamedTuple):
    """Three ways to draw the drops of one time."""

    surfaces: Mesh
    harmonic: Mesh
    from_code: Mesh
    failure: str = ""  # why the field could not be read; `surfaces` is then the harmonic mesh


class MeshReader:
    """Reads the times of a run's field again, and meshes every drop that was found in them.

    Deleted drops are meshed too, so that neither a deletion nor an undo needs another reading.
    """

    def __init__(self, run: "Dispersion") -> None:
        self.run = run.with_edits(()) if run.edits else run

    def read(self, frame: int) -> Meshes:
        from napari_droptrack.workflows.volumes import surfaces_at, with_its_field

        rows = self.run.rows(frame)
        droplets = self.run.sightings.droplet.to_numpy()[rows]

        def with_shared_faces(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
            return Mesh.join(list(vertices), [faces] * len(vertices), droplets)

        harmonic = with_shared_faces(*self.run.harmonic(rows))
        from_code = with_shared_faces(*self.run.reconstruct(rows))
        try:
            if self.run.findings.series is None:  # the run is from a project
                self.run = with_its_field(self.run)
            surfaces = [surface.without_seams() for surface in surfaces_at(self.run, frame)]
        except InputError as reason:
            return Meshes(harmonic, harmonic, from_code, str(reason))
        vertices = [surface.vertices for surface in surfaces]
        faces = [surface.faces for surface in surfaces]
        return Meshes(Mesh.join(vertices, faces, droplets), harmonic, from_code)

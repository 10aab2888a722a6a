"""Layers of one time's drops, which follow the time slider."""

from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba
from qtpy.QtCore import QObject

from napari_droptrack.gui.common.latest import Latest
from napari_droptrack.gui.common.runner import Runner
from napari_droptrack.gui.shapes.layers import OURS
from napari_droptrack.gui.shapes.overlays import SELECTED
from napari_droptrack.gui.shapes.placement import Clock, placement
from napari_droptrack.plots.figures import GREY, OVERLAYS

if TYPE_CHECKING:
    from napari_droptrack.results.fields.result import Dispersion

SURFACES, HARMONIC, FROM_CODE = NAMES = (
    "Drop surfaces",
    "Harmonic reconstruction",
    "Code reconstruction in 3-D",
)
CENTRES = "Drop centres"
_COLOURS = dict(zip(NAMES, map(to_rgba, OVERLAYS.values()), strict=True))


class Mesh(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    rows: np.ndarray  # of the table, for each vertex

    @classmethod
    def joined(cls, parts: list[tuple[np.ndarray, np.ndarray]], rows: np.ndarray) -> "Mesh":
        counts = [len(vertices) for vertices, _ in parts]
        faces = [
            own + start for (_, own), start in zip(parts, np.cumsum([0, *counts]), strict=False)
        ]
        vertices = np.concatenate([np.empty((0, 3)), *(own for own, _ in parts)])
        return cls(vertices, np.concatenate([np.empty((0, 3), int), *faces]), rows.repeat(counts))


def meshes_at(drops: "Dispersion", frame: int) -> dict[str, Mesh]:
    rows = np.r_[drops.rows(frame)]
    meshes = {SURFACES: Mesh.joined([own[:2] for own in drops.surfaces_at(frame)], rows)}
    rows = rows[drops.table.counted.to_numpy()[rows]]
    for name, (vertices, faces) in {
        HARMONIC: drops.harmonic(rows),
        FROM_CODE: drops.reconstruct(rows),
    }.items():
        meshes[name] = Mesh.joined([(own, faces) for own in vertices], rows)
    return meshes


def _own_placement(drops: "Dispersion") -> dict[str, tuple[Any, ...]]:
    """In µm and s where those are known, and otherwise in cells and steps."""
    to_um = {"m": 1e6, "um": 1}.get(drops.length_unit or "")
    side, length = (to_um * drops.spacing.min(), "um") if to_um else (1, "pixel")
    is_timed = drops.time_unit and len(drops.times) > 1
    step, time = (np.ptp(drops.times) / (len(drops.times) - 1), "s") if is_timed else (1, "pixel")
    return {"scale": (step, side, side, side), "units": (time, length, length, length)}


class Surfaces(QObject):
    """Each time is read again when it is shown, off the GUI thread, so none has to be kept."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        super().__init__(runner)
        self._viewer = viewer
        self._runner = runner
        self._layers: dict[str, Any] = {}
        self._meshes: dict[str, Mesh] = {}
        self._selected = np.empty(0, int)
        self._frame: int | None = None
        self.reading = Latest(self._arrived, self)
        viewer.dims.events.point.connect(self._step)

    def clear(self) -> None:
        self.reading.forget()
        layers, self._layers, self._meshes = self._layers.values(), {}, {}
        for layer in layers:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def detach(self) -> None:
        self._viewer.dims.events.point.disconnect(self._step)
        self.clear()

    def show(self, drops: "Dispersion", image: Any) -> None:
        """Over the `image` layer that they were found in, if there is one."""
        self.clear()
        self._drops = drops
        self._frame = None
        self._cell = drops.spacing if image is not None else drops.spacing.min()
        timed = placement(image, np.s_[:]) if image is not None else _own_placement(drops)
        self._where = (
            placement(image, np.s_[-3:])
            if image is not None
            else {name: own[1:] for name, own in timed.items()}
        )
        table = drops.table
        centres = np.column_stack([table.frame, self._in_cells(table[["z", "y", "x"]].to_numpy())])
        centres = centres[:, -len(timed["scale"]) :]
        self._layers[CENTRES] = points = self._viewer.add_points(
            centres, name=CENTRES, size=1, features=table, metadata={OURS: True}, **timed
        )
        self.clock = Clock(self._viewer, points, "TZYX"[-points.ndim :])
        self._is_new = True
        self._step()

    def _in_cells(self, places: np.ndarray) -> np.ndarray:
        return (places - self._drops.origin) / self._cell

    def _step(self) -> None:
        if (
            self._layers
            and (frame := min(max(self.clock.frame, 0), len(self._drops.times) - 1)) != self._frame
        ):
            self._frame, drops = frame, self._drops
            self.reading.submit(lambda: meshes_at(drops, frame))

    def _arrived(self, future: Future) -> None:
        with self._runner.guard():
            self._meshes = future.result()
            for name in reversed(NAMES):
                self._fill(name)
            if self._is_new:
                self._is_new = False
                self._viewer.dims.ndisplay = 3
                self._look_at_drops()

    def _look_at_drops(self) -> None:
        """napari's own reset makes room for hidden layers too."""
        if len(table := self._drops.table) == 0:
            return
        places, reach = table[["z", "y", "x"]].to_numpy(), table[["length"]].to_numpy() / 2
        ends = self._in_cells(
            np.array([(places - reach).min(axis=0), (places + reach).max(axis=0)])
        )
        low, high = (np.array(self._layers[SURFACES].data_to_world(end)) for end in ends)
        camera = self._viewer.scene.camera
        camera.center = (low + high) / 2
        camera.zoom = min(self._viewer.canvas.size) / np.linalg.norm(high - low)

    def light_up(self, rows: np.ndarray) -> None:
        self._selected = rows
        if self._meshes:
            self._fill(SURFACES)

    def _fill(self, name: str) -> None:
        vertices, faces, rows = self._meshes[name]
        colours = np.tile(_COLOURS[name], (len(rows), 1))
        if name == SURFACES:
            colours[~self._drops.table.counted.to_numpy()[rows]] = to_rgba(GREY)
            colours[np.isin(rows, self._selected)] = to_rgba(SELECTED)
        data = self._in_cells(vertices), faces
        if len(faces) == 0:  # napari cannot draw a surface with none
            data, colours = (np.zeros((3, 3)), np.array([[0, 1, 2]])), np.zeros((3, 4))
        if name not in self._layers:
            self._layers[name] = self._viewer.add_surface(
                data,
                vertex_colors=colours,
                name=name,
                shading="smooth",
                visible=name == SURFACES,
                metadata={OURS: True},
                **self._where,
            )
        elif (layer := self._layers[name]) in self._viewer.layers:
            with layer.events.blocker_all():
                layer.vertex_colors = None
                layer.data = data
            layer.vertex_colors = colours
            layer.refresh()

    def show_only(self, name: str) -> None:
        for own in NAMES:
            if own in self._layers:
                self._layers[own].visible = own == name

    def row_at(self, position: Any, direction: Any) -> int | None:
        """Of the nearest drop that a ray through the view meets."""
        if not self._meshes or direction is None or not len((mesh := self._meshes[SURFACES]).rows):
            return None
        layer = self._layers[SURFACES]
        start, onward = (
            np.array(layer.world_to_data(own[-3:]))
            for own in (np.array(position), np.add(position, direction))
        )
        ray = (onward - start) / np.linalg.norm(onward - start)
        offsets = self._in_cells(mesh.vertices) - start
        along = offsets @ ray
        hit = np.linalg.norm(offsets - along[:, None] * ray, axis=1) < 1
        return int(mesh.rows[hit][along[hit].argmin()]) if hit.any() else None

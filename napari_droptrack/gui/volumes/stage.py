"""Where a run's drops are drawn, and what surrounds them: the domain's box, axes and the time."""

from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_droptrack.gui.common.viewer.inputs import OVERLAY, InputFile
from napari_droptrack.gui.common.viewer.placement import placement
from napari_droptrack.plots.figures import GREY
from napari_droptrack.volumes.geometry import AXES, SOLID

if TYPE_CHECKING:
    from napari_droptrack.results.fields.findings import FieldSource

DOMAIN = "Domain"
LINE_WIDTH = 1 / 400  # of the domain's diagonal


class Layout(NamedTuple):
    """How a field's coordinates become those of the layers, which are in cells."""

    source: "FieldSource"
    axes: list[int]  # of z, y and x, those that the layers have
    cell_size: np.ndarray
    placement: dict[str, Any]  # of a layer with time, if the input has that axis
    space_placement: dict[str, Any]
    is_on_layer: bool

    @classmethod
    def of(cls, source: "FieldSource", given: Any) -> "Layout":
        """Lie on the input, if that is a layer with the same axes as the drops."""
        geometry = source.geometry
        fits_layer = geometry.kind == SOLID or (source.is_planar and geometry.flat_axis == 0)
        if fits_layer and not isinstance(given, InputFile):
            count = given.ndim - (given.ndim == 4 or source.frames > 1)
            placements = placement(given, np.s_[:]), placement(given, np.s_[-count:])
            return cls(source, [0, 1, 2][-count:], source.spacing, *placements, is_on_layer=True)
        axes = geometry.axes if source.is_planar else [0, 1, 2]
        with_time = _placement_of_file(source, axes)
        in_space = {name: values[1:] for name, values in with_time.items()}
        cell_size = np.full(3, source.spacing.min())
        return cls(source, axes, cell_size, with_time, in_space, is_on_layer=False)

    @property
    def has_time(self) -> bool:
        return len(self.placement["scale"]) > len(self.axes)

    def in_cells(self, places: np.ndarray) -> np.ndarray:
        return ((places - self.source.origin) / self.cell_size)[..., self.axes]

    @property
    def bounds(self) -> np.ndarray:
        """The corners of the box around the domain, or around what it sweeps about its axis."""
        bounds, geometry = self.source.bounds.copy(), self.source.geometry
        if axis := geometry.axis:
            across = np.array([axis.axis, geometry.flat_axis])
            centre = [axis.offset / axis.normal[axis.axis], bounds[:, geometry.flat_axis].mean()]
            bounds[:, across] = centre + axis.depth(bounds).max() * np.array([[-1], [1]])
        return bounds

    @property
    def line_width(self) -> float:
        return LINE_WIDTH * float(np.linalg.norm(np.ptp(self.in_cells(self.bounds), axis=0)))


def _placement_of_file(source: "FieldSource", axes: list[int]) -> dict[str, tuple[Any, ...]]:
    """Return the layers' scale and units: µm and s where known, and otherwise cells and steps."""
    side, length_unit = 1.0, "pixel"
    if conversion := source.in_micrometres("length"):
        _, to_um = conversion
        side, length_unit = to_um * source.spacing.min(), "um"
    interval, time_unit = 1.0, "pixel"
    if source.time_unit and source.frames > 1:
        interval, time_unit = np.ptp(source.times) / (source.frames - 1), "s"
    return {
        "scale": (interval, *[side] * len(axes)),
        "units": (time_unit, *[length_unit] * len(axes)),
    }


def as_vectors(ends: np.ndarray) -> np.ndarray:
    """Turn (n, 2, ndim) lines into the starts and steps that a Vectors layer takes."""
    return np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)


def add_domain(viewer: Any, layout: Layout) -> Any:
    """Add a layer with the domain's box at every time, so that the slider has even empty ones."""
    low, high = layout.in_cells(layout.bounds)
    corners = np.array(list(product(*zip(low, high, strict=True))))
    starts, ends = np.nonzero(np.triu((corners[:, None] != corners).sum(axis=2) == 1))
    edges = np.stack([corners[starts], corners[ends]], axis=1)
    if layout.has_time:
        frames = range(layout.source.frames)
        edges = np.concatenate([np.insert(edges, 0, frame, axis=2) for frame in frames])
    return viewer.add_vectors(
        as_vectors(edges),
        name=DOMAIN,
        vector_style="line",
        edge_width=layout.line_width,
        edge_color=GREY,
        metadata={OVERLAY: True},
        **layout.placement,
    )


class Signs:
    """Shows the axes and the time on the canvas, until it is taken down."""

    def __init__(self, viewer: Any, layout: Layout) -> None:
        self._viewer = viewer
        self._source = layout.source
        self._names = ("time",) * layout.has_time + tuple(AXES[axis] for axis in layout.axes)
        overlays, camera = viewer.canvas.overlays, viewer.scene.camera
        changes: list[tuple[Any, str, Any]] = [
            (overlays.axes, "visible", True),
            (overlays.axes, "box", False),
            (overlays.text, "visible", True),
            (overlays.text, "text", ""),
        ]
        if layout.source.is_planar and not layout.is_on_layer:  # A solver's y points up.
            changes.append((camera, "orientation2d", ("up", "right")))
        self._before = [(part, name, getattr(part, name)) for part, name, _ in changes]
        for part, name, value in changes:
            setattr(part, name, value)

    def show_time(self, frame: int) -> None:
        source, dims = self._source, self._viewer.dims
        when = f"{source.times[frame]:g} {source.time_unit or ''}".strip()
        self._viewer.canvas.overlays.text.text = f"t = {when}" if source.frames > 1 else ""
        if dims.ndim >= len(self._names):
            dims.axis_labels = (*dims.axis_labels[: -len(self._names)], *self._names)

    def take_down(self) -> None:
        for part, name, value in self._before:
            setattr(part, name, value)

"""The layers drawn over the image. They hold one frame at a time: the result is the truth."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba, to_rgba_array
from qtpy.QtCore import QTimer

from napari_droptrack.gui.shapes import paths
from napari_droptrack.gui.shapes.layers import OURS, is_input
from napari_droptrack.gui.shapes.placement import placement
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.kinds.decision import KINDS
from napari_droptrack.outlines import geometry
from napari_droptrack.plots.figures import DIM, KIND_COLOURS, ORANGE, OVERLAYS

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

NAMES = {
    "outline": "Droplet outlines",
    "Fourier": "Fourier reconstruction",
    "from code": "Code reconstruction",
}
SELECTION = "Selected droplets"
GUIDES = "Region and counting line"
TRACKS = "Droplet tracks"
MOST_TRACK_POINTS = 5000  # at once; napari redraws them all at every step
SETTLED = 80  # ms after a zoom
SELECTED = "#ff0040"
_KINDS = to_rgba_array([KIND_COLOURS[kind] for kind in KINDS])
_FEATURES = [
    *("droplet", "kind", "counted", "border"),
    *("diameter_px", "confidence", "z1", "z2", "shape_error"),
]


class Overlays:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._viewer = space.viewer
        self._layers: dict[str, Any] = {}
        self._image: Any = None
        self._frame: int | None = None
        self._track_frames = range(0)
        space.changed.connect(self._rebuild)
        space.selection_changed.connect(self._draw_selection)
        space.highlight_changed.connect(self._recolour)
        self._viewer.dims.events.point.connect(self._step)
        self._viewer.dims.events.ndisplay.connect(self._step)
        self._removing = QTimer(space)  # napari must finish removing layers before any is added
        self._removing.setSingleShot(True)
        self._removing.timeout.connect(self._rebuild)
        self._viewer.layers.events.removing.connect(self._layer_leaving)
        self._pixel = 1.0  # of the screen in the image's, as the lines were drawn
        self._zoomed = QTimer(space)
        self._zoomed.setSingleShot(True)
        self._zoomed.timeout.connect(self._keep_thin)
        self._viewer.scene.camera.events.zoom.connect(self._zooming)

    def detach(self) -> None:
        """Without the widget the layers could not follow the slider, so they go with it."""
        self._viewer.dims.events.point.disconnect(self._step)
        self._viewer.dims.events.ndisplay.disconnect(self._step)
        self._viewer.layers.events.removing.disconnect(self._layer_leaving)
        self._removing.stop()
        self._viewer.scene.camera.events.zoom.disconnect(self._zooming)
        self._space.changed.disconnect(self._rebuild)
        self._follow(None)

    def _zooming(self) -> None:
        self._zoomed.start(SETTLED)

    def _keep_thin(self) -> None:
        if self._image is None:
            return
        factor = paths.screen_pixel(self._viewer, self._image) / self._pixel
        if abs(np.log(factor)) > 0.1:
            self._pixel *= factor
            for name in self._layers.keys() - {TRACKS}:
                if (layer := self._present(name)) is not None:
                    paths.scale_widths(layer, factor)

    def _follow(self, image: Any) -> None:
        if self._image is not None:
            for event in self._placement_events():
                event.disconnect(self._moved)
        for name in list(self._layers):
            self._remove(name)
        self._image = image
        if image is not None:
            for event in self._placement_events():
                event.connect(self._moved)

    def _placement_events(self) -> list[Any]:
        return [
            getattr(self._image.events, name)
            for name in ("scale", "translate", "units", "rotate", "affine")
        ]

    def _moved(self) -> None:
        self._follow(self._image)
        self._rebuild()

    def _layer_leaving(self, event: Any) -> None:
        if is_input(self._viewer.layers[event.index]):
            self._removing.start()

    def _remove(self, name: str) -> None:
        if (layer := self._layers.pop(name, None)) is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _present(self, name: str) -> Any:
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def _shown(self) -> tuple["PictureResult | None", slice]:
        """The result that covers the current frame, and its rows there."""
        space = self._space
        if space.state.preview is not None and space.state.preview.frame == self._frame:
            return space.state.preview.result, slice(None)
        if space.state.result is None or self._frame is None or self._image != space.state.layer:
            return None, slice(0)
        return space.state.result, space.state.result.rows(self._frame)

    def _rebuild(self) -> None:
        if self._removing.isActive():
            return
        space = self._space
        image = space.state.preview.layer if space.state.preview else space.state.layer
        image = image if image is not None and image in self._viewer.layers else None
        if image is not None:
            self._viewer.dims.ndisplay = 2  # napari cannot add flat shapes to a view in 3-D
        if image is None or image != self._image:
            self._follow(image)
        if image is None:
            return
        self._clock = space.clock(image)
        self._frame = None
        self._track_frames = range(0)
        self._pixel = paths.screen_pixel(self._viewer, image)
        for name in reversed(NAMES.values()):  # a reconstruction shows only where it departs
            self._ensure(name)
        self._draw_guides()
        self._step()
        self._viewer.layers.selection.active = image

    def _ensure(self, name: str) -> None:
        if self._present(name) is None:
            layer = self._layers[name] = paths.add_layer(self._viewer, name, self._image)
            if name in NAMES.values():
                layer.events.visible.connect(self._draw_outlines)

    def _step(self) -> None:
        if self._image is None or self._image not in self._viewer.layers:
            return
        if self._viewer.dims.ndisplay == 3:
            self._frame = None
        elif (frame := self._clock.frame) != self._frame:
            self._frame = frame
            self._draw_outlines()
            self._draw_selection()
            if frame not in self._track_frames:
                self._draw_tracks(frame)

    def _fill(
        self, name: str, lines: Sequence[np.ndarray], colour: Any, width: Any, features: Any = None
    ) -> None:
        if (layer := self._present(name)) is not None:
            paths.fill(layer, lines, colour, self._pixel * np.asarray(width), features)

    def _draw_outlines(self) -> None:
        result, rows = self._shown()
        if result is None:
            for name in NAMES.values():
                self._fill(name, [], "white", 1)
            return
        features = result.sightings.iloc[rows][_FEATURES].reset_index(drop=True)
        counted = features.counted.to_numpy()
        makers = (result.outlines, result.fourier, result.reconstruct)
        for (key, name), make in zip(NAMES.items(), makers, strict=True):
            if (layer := self._present(name)) is None or not layer.visible:
                continue
            lines = paths.closed(make(rows))
            if key == "outline":  # only it gets features, which take as long as the paths
                colours = self._colours(result.sightings.iloc[rows])
                self._fill(name, lines, colours, np.where(counted, 1.8, 1.2), features)
            else:
                self._fill(name, lines, np.outer(counted, to_rgba(OVERLAYS[key])), 0.8)

    def _colours(self, shown: pd.DataFrame) -> np.ndarray:
        colours = _KINDS[shown.kind.cat.codes]
        if (column := self._space.state.highlight) in shown:
            colours[shown[column].astype(bool) & shown.counted] = to_rgba(ORANGE)
        colours[:, 3] = np.where(shown.counted, 1, DIM)
        return colours

    def _recolour(self) -> None:
        result, rows = self._shown()
        layer = self._present(NAMES["outline"])
        if result is not None and layer is not None and layer.visible and layer.nshapes:
            layer.edge_color = self._colours(result.sightings.iloc[rows])

    def _draw_selection(self) -> None:
        result, rows = self._shown()
        if (
            result is None
            or result is not self._space.state.result
            or len(self._space.state.selected) == 0
        ):
            if (layer := self._present(SELECTION)) is not None and layer.nshapes:
                self._fill(SELECTION, [], "yellow", 1)
            return
        self._ensure(SELECTION)
        self._viewer.layers.selection.active = self._image
        here = result.sightings.iloc[rows]
        here = here[here.droplet.isin(self._space.state.selected)]
        self._fill(SELECTION, paths.closed(result.outlines(here.index.to_numpy())), SELECTED, 3.5)

    def _draw_guides(self) -> None:
        space = self._space
        result = space.state.preview.result if space.state.preview else space.require()
        region = result.settings.region
        tracking = result.census.tracking
        lines = [np.array([*region, region[0]])] if region else []
        lines += [tracking.line] if tracking and tracking.line is not None else []
        if lines:
            self._ensure(GUIDES)
            self._fill(GUIDES, lines, "#00b386", 1.5)
        else:
            self._remove(GUIDES)

    def _draw_tracks(self, frame: int) -> None:
        space = self._space
        axis = self._clock.axis
        result = space.state.result
        tracking = result.census.tracking if result and self._image == space.state.layer else None
        if tracking is None or tracking.tracks.empty or axis not in (-3, -4):
            self._track_frames = range(-(2**62), 2**62)
            self._remove(TRACKS)
            return
        table = space.require().sightings
        count = space.require().source.frames
        reach = (
            count
            if len(table) <= MOST_TRACK_POINTS
            else max(MOST_TRACK_POINTS * count // len(table), 20)
        )
        self._track_frames = range(frame - reach // 2, frame + reach + 1)
        near = table.iloc[slice(*np.searchsorted(table.frame, [frame - reach, frame + reach + 1]))]
        if near.empty:
            self._remove(TRACKS)
            return
        data = near[["track", "frame", "y_px", "x_px"]].to_numpy()
        if axis == -4:
            settings = space.require().settings
            data = np.insert(data, 2, settings.channel or settings.plane or 0, axis=1)
        shown = set(near.track)
        graph = {
            child: parents
            for child, parents in tracking.graph.items()
            if shown >= {child, *parents}
        }
        if (layer := self._present(TRACKS)) is not None:
            layer.data = data
            layer.graph = graph
            return
        where = placement(self._image, np.s_[axis:])
        self._layers[TRACKS] = self._viewer.add_tracks(
            data,
            graph=graph,
            name=TRACKS,
            tail_length=12,
            blending="translucent",
            metadata={OURS: True},
            **where,
        )

    def pick(self, point: np.ndarray, extend: bool = False) -> None:
        """Select the smallest droplet that holds a (y, x) point. With `extend`, toggle it."""
        result, rows = self._shown()
        if result is not None and result is self._space.state.result:
            hit = result.sightings.iloc[rows][
                geometry.contains(result.outlines(rows), point[None])[:, 0]
            ]
            kept = self._space.state.selected if extend else np.empty(0, int)
            clicked = hit.nsmallest(1, "diameter_px")
            if "track" in clicked and clicked.droplet.isin(kept).any():
                own = result.sightings.droplet[result.sightings.track.isin(clicked.track)]
                self._space.select(kept[~np.isin(kept, own)])
            else:
                self._space.select(np.setxor1d(kept, clicked.droplet))

"""Between napari's layers and the core's frames."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import dask.array
import numpy as np
from napari.layers import Image, Labels, Shapes

from napari_droptrack.gui.common import scales
from napari_droptrack.io.pictures import foreign
from napari_droptrack.io.pictures.display import as_bytes, contrast_limits
from napari_droptrack.io.pictures.frames import Frames, array_frames, guess_axes
from napari_droptrack.io.pictures.reopening import reopening
from napari_droptrack.io.pictures.sources import open_frames, open_some, pictures_of
from napari_droptrack.io.writing import PathLike
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.settings import AnalysisSettings, AxisChoice
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.support.errors import InputError, UnclearAxes

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

OURS = "droptrack overlay"  # metadata key of the layers that the widget draws
LOST = "droptrack lost"  # metadata key
FRAMES = "droptrack frames"  # metadata key of (data, frames) for a file that the widget opened


def is_input(layer: Any) -> bool:
    return isinstance(layer, Image | Labels | Shapes) and OURS not in layer.metadata


def has_pixels(layer: Any) -> bool:
    return is_input(layer) and not isinstance(layer, Shapes)


def has_pictures(layer: Any) -> bool:
    """Not the blank frames that stand in for a project's lost pictures."""
    return has_pixels(layer) and LOST not in layer.metadata


def _data(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def axes_of(layer: Any, choice: AxisChoice) -> str:
    """A letter for each of the layer's dimensions."""
    if isinstance(layer, Shapes) or FRAMES in layer.metadata:
        return "TYX"[-layer.ndim :]
    return _all_axes(layer, choice).replace("S", "")


def _all_axes(layer: Any, choice: AxisChoice) -> str:
    shape = tuple(_data(layer).shape)
    stated = choice.axes or foreign.axes_in(layer.source.path, shape, choice)
    return (stated or guess_axes(shape, getattr(layer, "rgb", False))).upper()


def _array_frames(layer: Any, choice: AxisChoice) -> Frames:
    choice = replace(choice, axes=_all_axes(layer, choice))
    return array_frames(_data(layer), choice, layer.name)


def frames_of(layer: Any, choice: AxisChoice) -> Frames:
    """The layer's pictures, calibrated by its place in the world, or else by its file."""
    data, opened = layer.metadata.get(FRAMES, (None, None))
    if isinstance(layer, Shapes):
        frames = _blank_frames(layer)
    elif data is layer.data:
        frames = opened
    else:
        frames = foreign.with_its_file(_array_frames(layer, choice), layer.source.path, choice)
    axes = axes_of(layer, choice)
    if not axes.endswith("YX"):
        raise InputError(f"{layer.name}: Y and X must be the layer's last axes; transpose its data")
    if "T" in axes and not choice.axes and scales.step(layer, axes.index("T"), "um"):
        raise UnclearAxes(
            f"{layer.name}: its first axis is a length. For drops in 3-D use Drop Volumes; "
            "here, set axes to ZYX and a plane, or to TYX"
        )
    return scales.calibrated(frames, layer, axes)


def picture_of(layer: Any, choice: AxisChoice, frame: int) -> np.ndarray:
    """One frame, or the nearest that there is."""
    frames = _array_frames(layer, choice)
    return frames.read(min(max(frame, 0), len(frames) - 1))


def _blank_frames(layer: Any) -> Frames:
    if not layer.data or layer.ndim > 3:
        raise InputError(f"{layer.name} needs shapes, in two dimensions or in time and two")
    count = 1 if layer.ndim == 2 else round(max(shape[0, 0] for shape in layer.data)) + 1
    return Frames.blank(
        layer.name, count, tuple(np.ceil(layer.extent.data[1, -2:]).astype(int).tolist())
    )


def outline_of(vertices: np.ndarray, kind: str) -> np.ndarray:
    """napari keeps an ellipse as the corners of its box."""
    corners = vertices[:, -2:]
    if kind != "ellipse":
        return corners
    angles = np.linspace(0, 2 * np.pi, 2 * geometry.POINTS, endpoint=False)[:, None]
    a, b = (corners[1] - corners[0]) / 2, (corners[2] - corners[1]) / 2
    return corners.mean(axis=0) + a * np.cos(angles) + b * np.sin(angles)


def drawn_outlines(layer: Any, frames: int) -> list[Segmentation]:
    """A Shapes layer's closed shapes, by frame."""
    shapes = [
        (v, kind) for v, kind in zip(layer.data, layer.shape_type, strict=True) if kind != "line"
    ]
    outlines = geometry.checked([outline_of(*shape) for shape in shapes])
    when = np.array([round(v[0, 0]) if layer.ndim == 3 else 0 for v, _ in shapes])
    return [Segmentation.certain(outlines[when == frame]) for frame in range(frames)]


def outlines_in(layer: Any) -> list[np.ndarray]:
    """Of a Labels or a Shapes layer, by frame."""
    from napari_droptrack.segmentation import labels

    if isinstance(layer, Shapes):
        return [own.outlines for own in drawn_outlines(layer, len(_blank_frames(layer)))]
    frames = array_frames(_data(layer), AxisChoice())
    return [labels.segment(own).outlines if own.any() else np.empty(0) for own in frames]


def carried(outlines: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """From one layer's pixels to those of another, which may be placed otherwise."""
    corners = np.pad([[0, 0], [1, 0], [0, 1]], ((0, 0), (source.ndim - 2, 0)))
    world = [source.data_to_world(corner)[-2:] for corner in corners]
    padded = np.pad(world, ((0, 0), (target.ndim - 2, 0)))
    origin, *axes = (np.array(target.world_to_data(own)[-2:]) for own in padded)
    return origin + outlines @ (np.array(axes) - origin)


def open_for_viewing(path: PathLike | list[Path], settings: AnalysisSettings) -> Frames:
    if isinstance(path, list):
        return reopening(partial(open_some, path, settings.axis_choice))
    return reopening(
        partial(open_frames, Path(path).absolute(), settings.axis_choice, settings.folder_as)
    )


def reopen_for_viewing(result: "PictureResult", path: PathLike) -> Frames:
    return reopening(partial(pictures_of, result.source, result.settings, Path(path).absolute()))


def layer_data(frames: Frames) -> tuple[Any, dict[str, Any], str]:
    """An Image layer that reads its frames on demand."""
    first = frames.read(0)
    shape = first.shape
    dtype = first.dtype
    data = first
    if frames.stills:  # they may differ in size, colour and depth
        shape = (*np.max(frames.sizes, axis=0).tolist(), 3)
        dtype = np.dtype(np.uint8)

    def block(block_id: tuple[int, ...]) -> np.ndarray:
        picture = frames.read(block_id[0])
        if frames.stills:
            colour = np.atleast_3d(as_bytes(picture, contrast_limits([picture])))
            picture = np.zeros(shape, dtype)
            picture[: len(colour), : colour.shape[1]] = colour
        return picture[None]

    if len(frames) > 1 or frames.stills:
        chunks = ((1,) * len(frames), *((side,) for side in shape))
        data = dask.array.map_blocks(
            block, chunks=chunks, meta=np.empty((0,) * len(chunks), dtype), name=f"frames-{uuid4()}"
        )
    keywords: dict[str, Any] = {
        "name": frames.name,
        "rgb": len(shape) == 3,
        "metadata": {FRAMES: (data, frames)},
    }
    size = frames.calibration.pixel_um
    time = data is not first
    keywords["scale"] = [1] * time + ((size or 1) * frames.calibration.to_square).tolist()
    if size:
        keywords["units"] = ["pixel"] * time + ["um", "um"]
    return data, keywords, "image"

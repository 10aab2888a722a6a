"""Which layers are the channels of one recording, and in which colours they are shown.

Layers of one shape and place are channels if they were opened or combined as such, if they are
overlaid by additive blending, or if they are named as a bright field and its dyes.
"""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any
from uuid import uuid4

import numpy as np
from matplotlib.colors import is_color_like, to_hex
from napari.layers import Image

from napari_droptrack.gui.common.viewer.inputs import is_input, pixels_of
from napari_droptrack.io.pictures import channel_files
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.names import distinct_names

CHANNEL = "droptrack channel"  # a key of a layer's metadata: its recording's id, and its own name
_SPARE_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def channel_layers(layer: Any, among: Iterable[Any]) -> dict[str, Any]:
    """The layers of this one's recording by their channels' names, or {} if it is alone."""
    if not (isinstance(layer, Image) and is_input(layer)):
        return {}
    images = [other for other in among if isinstance(other, Image) and is_input(other)]
    if CHANNEL in layer.metadata:
        recording, _ = layer.metadata[CHANNEL]
        marked = [one for one in images if one.metadata.get(CHANNEL, [None])[0] == recording]
        names = distinct_names(one.metadata[CHANNEL][1] for one in marked)
        group = dict(zip(names, marked, strict=True))
    else:
        alike = [one for one in images if CHANNEL not in one.metadata and _lie_alike(one, layer)]
        group = _named_alike(layer, alike) or _overlaid(layer, alike)
    return group if len(group) > 1 else {}


def is_listed(layer: Any, among: Sequence[Any]) -> bool:
    """Whether a layer is an input. The lowest of a recording's channels stands for them all."""
    group = list(channel_layers(layer, among).values())
    return is_input(layer) and (not group or layer == min(group, key=among.index))


def combine(layers: Sequence[Any]) -> None:
    """Make these layers the channels of one recording."""
    if len(layers) < 2 or not all(isinstance(one, Image) and is_input(one) for one in layers):
        raise InputError("Select two or more Image layers in the layer list first.")
    for layer in layers:
        if not _lie_alike(layer, layers[0]):
            raise InputError(f"{layer.name} has another shape or place than {layers[0].name}.")
    recording = uuid4()
    for layer in layers:
        layer.metadata[CHANNEL] = recording, layer.name


def _lie_alike(one: Any, other: Any) -> bool:
    shapes = [tuple(pixels_of(layer).shape[: layer.ndim]) for layer in (one, other)]
    return shapes[0] == shapes[1] and all(
        np.allclose(one.data_to_world(point), other.data_to_world(point))
        for point in (np.zeros(one.ndim), shapes[0])
    )


def _named_alike(layer: Any, alike: Sequence[Any]) -> dict[str, Any]:
    for group in channel_files.group_by_name({index: one.name for index, one in enumerate(alike)}):
        layers = {name: alike[index] for name, index in group.items()}
        if layer in layers.values() and channel_files.are_plainly_channels(list(group)):
            return layers
    return {}


def _overlaid(layer: Any, alike: Sequence[Any]) -> dict[str, Any]:
    """A layer and the additive ones right above it, as napari's Split Stack leaves them."""
    runs: list[list[Any]] = []
    for one in alike:
        if one.blending != "additive" or not runs:
            runs.append([])
        runs[-1].append(one)
    return {one.name: one for run in runs if layer in run for one in run}


def colours_of(frames: Frames) -> dict[str, str]:
    """A colormap for each channel: as its file says, or as its name suggests, or else a spare."""
    colours = {}
    for name in frames.channels:
        colour = frames.colours.get(name) or channel_files.colour_by_name(name)
        if colour and is_color_like(colour):
            is_grey = to_hex(colour)[1:] == 3 * to_hex(colour)[1:3]
            colours[name] = (
                "gray" if is_grey else colour if colour in _SPARE_COLOURS else to_hex(colour)
            )
    spare = [colour for colour in _SPARE_COLOURS if colour not in colours.values()]
    if list(colours.values()).count("gray") != 1:  # several greys could not be told apart
        colours = {name: colour for name, colour in colours.items() if colour != "gray"}
        spare.insert(0, "gray")
    others = cycle(spare or _SPARE_COLOURS)
    return {name: colours.get(name) or next(others) for name in frames.channels}

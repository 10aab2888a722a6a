"""Leica's .lif files, through the liffile package.

A file is a library of images. Each is a series, or several if it has tiles or further axes.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from napari_droptrack.io.microscopes.acquisition import (
    Acquisition,
    Channel,
    MicroscopeFile,
    makers_reader,
    places,
)
from napari_droptrack.support.errors import InputError

UM_PER_M = 1e6
_DESCRIPTION = "./Data/Image/ImageDescription/Channels/ChannelDescription"


def open_lif(path: Path) -> MicroscopeFile:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(makers_reader("liffile").LifFile(path))
        series = [
            (image, place)
            for image in file.images
            if not image.is_flim  # which is a stream of photons, and has its pictures beside it
            for place in places(image.sizes, "TZCYXS")
        ]
        if not series:
            raise InputError("holds no pictures")
        on_failure.pop_all()
    names = [" ".join([image.path, *map(str, place.values())]) for image, place in series]
    return MicroscopeFile(names, lambda number: _acquisition(*series[number]), file.close)


def _acquisition(image: Any, place: dict[str, int]) -> Acquisition:
    rows_and_columns = image.frames.frame_dims[:2]
    if rows_and_columns not in (("Y", "X"), ("Z", "X")):
        raise InputError(f"{image.name} is a scan along {' and '.join(image.dims)}, and no picture")
    is_vertical = rows_and_columns[0] == "Z"
    ours = {"Z": "Y", "Y": "Z"} if is_vertical else {}  # Y is whatever runs down the picture

    def plane(time: int, depth: int, channel: int) -> np.ndarray:
        wanted = {"T": time, ours.get("Z", "Z"): depth, "C": channel} | place
        return image.frame(**{axis: at for axis, at in wanted.items() if axis in image.sizes})

    sizes = {ours.get(axis, axis): size for axis, size in image.sizes.items() if axis not in place}
    steps = {ours.get(axis, axis): abs(at[1] - at[0]) for axis, at in image.coords.items()}
    return Acquisition(
        {"T": 1, "Z": 1, "C": 1} | sizes,
        plane,
        {axis: steps[axis] * UM_PER_M for axis in "ZYX" if axis in steps},
        _channels(image),
        _stamps(image, place),
        steps.get("T"),
        ["it is a vertical section, so y is the depth"] if is_vertical else [],
    )


def _channels(image: Any) -> list[Channel]:
    """Each has a colour. It goes by that too, unless the microscope's settings name its dye."""
    element = image.xml_element
    described = sorted(element.findall(_DESCRIPTION), key=lambda entry: int(entry.get("BytesInc")))
    colours = [entry.get("LUTName") for entry in described]
    dyes = {band.get("Channel"): band.get("DyeName", "") for band in element.iter("MultiBand")}
    active = [entry for entry in element.iter("Detector") if entry.get("IsActive") == "1"]
    confocal = [dyes.get(entry.get("Channel"), "").rpartition("/")[2] for entry in active]
    wide_field = [entry.get("UserDefName") for entry in element.iter("WideFieldChannelInfo")]
    names = next((found for found in (confocal, wide_field) if len(found) == len(colours)), colours)
    pairs = zip(names, colours, strict=True)
    return [Channel(name or colour, colour.lower()) for name, colour in pairs]


def _stamps(image: Any, place: dict[str, int]) -> np.ndarray | None:
    """The file has a stamp for each plane, in the order in which they are stored."""
    frames = image.frames
    if "T" not in image.sizes or image.timestamps is None or len(image.timestamps) != len(frames):
        return None
    outer = {axis: size for axis, size in image.sizes.items() if axis not in frames.frame_dims}
    index = tuple(slice(None) if axis == "T" else place.get(axis, 0) for axis in outer)
    stamps = image.timestamps.reshape(*outer.values())[index]
    return (stamps - stamps[0]) / np.timedelta64(1, "s")

"""Write outlines for ImageJ and Fiji: as a stack of labels, and as ROIs."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_droptrack.io.files import safe_name
from napari_droptrack.io.pictures.foreign import tiff_axes
from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.results.pictures.labels import label_painter
from napari_droptrack.results.pictures.result import PictureResult

OUTLINES_PER_BATCH = 2000
# ImageJ cannot open a BigTIFF, so it is used only where the compressed labels might pass 4 GB.
# This limit is on their size before compression.
BIGTIFF_FROM_BYTES = 2**35


def write_labels(result: PictureResult, path: Path) -> None:
    """Write the label images as a calibrated ImageJ stack, a frame at a time."""
    draw = label_painter(result)
    first = draw(0)
    count = result.source.frames
    shape = (count, *first.shape)
    calibration = result.calibration
    metadata: dict[str, Any] = {}
    if calibration.pixel_um:
        metadata["unit"] = "um"
    if calibration.fps:
        metadata["finterval"] = 1 / calibration.fps
    pixel_height, pixel_width = (calibration.pixel_um or 1) * calibration.to_square
    # On labels this is ten times as fast as the deflate that tifffile would call.
    pages = (bytes(imagecodecs.zlibng_encode(draw(frame).tobytes(), 2)) for frame in range(count))
    tifffile.imwrite(
        path,
        pages,
        shape=shape,
        dtype=first.dtype,
        bigtiff=count * first.nbytes > BIGTIFF_FROM_BYTES,
        # tifffile's own ImageJ mode refuses 32-bit integers, which ImageJ does read.
        description=tifffile.imagej_description(shape, "TYX", **metadata),
        metadata=None,
        photometric="minisblack",
        resolution=(1 / pixel_width, 1 / pixel_height),
        resolutionunit="NONE",
        compression="zlib",
        rowsperstrip=len(first),
    )


def write_rois(result: PictureResult, path: Path) -> None:
    """Write all outlines but those of debris to a zip file for the ROI Manager."""
    with zipfile.ZipFile(path, "w") as archive:
        for roi in _rois(result):
            # The ROI keeps its name as it is, but that of its entry must not lead out of a folder.
            archive.writestr(f"{safe_name(roi.name)}.roi", roi.tobytes())


def _rois(result: PictureResult) -> Iterator[ImagejRoi]:
    """Yield a polygon for each outline, placed so that ImageJ finds its frame.

    An ROI normally gets its frame as its position in the stack. In a hyperstack of planes and
    times, ImageJ would take that for the plane, so if a plane was chosen the ROI gets the plane and
    the time instead. A plain stack, such as our labels, ignores that time. There ImageJ reads the
    frame from the ROI's name, which therefore starts with "frame-y-x".
    """
    plane = _plane_in_file(result)
    frames = result.source.frames
    digits = max(len(str(max(frames, *result.source.extent))), 4)  # ImageJ needs equal widths
    for row, points in _rows_and_points(result):
        name = _roi_name(row)
        frame = row["frame"] if frames > 1 else None
        if plane is None:
            roi = ImagejRoi.frompoints(points, name=name, position=frame)
        else:
            x, y = points.mean(axis=0).clip(0).astype(int)
            in_stack = plane if frame is None else frame
            place = "-".join(f"{number:0{digits}}" for number in (in_stack + 1, y, x))
            roi = ImagejRoi.frompoints(points, name=f"{place} {name}", z=plane, t=frame)
        roi.roitype = ROI_TYPE.POLYGON
        roi.options = ROI_OPTIONS.SUB_PIXEL_RESOLUTION
        yield roi


def _plane_in_file(result: PictureResult) -> int | None:
    """The plane that was analysed, if the pictures come from a TIFF that has planes."""
    choice = result.settings.axis_choice
    if choice.plane is None or "Z" not in tiff_axes(result.source.path, choice).axes:
        return None
    return choice.plane


def _rows_and_points(result: PictureResult) -> Iterator[tuple[dict[Any, Any], np.ndarray]]:
    """Yield the table's row and the (x, y) points in ImageJ's coordinates, for all but debris."""
    table = result.table[result.table.kind != DEBRIS]
    table = table.filter(["frame", "droplet", "kind", "track", "file"])
    for start in range(0, len(table), OUTLINES_PER_BATCH):
        batch = table[start : start + OUTLINES_PER_BATCH]
        # ImageJ's pixels have their corners at integers, and ours their centres.
        points = result.outlines(batch.index.to_numpy())[..., ::-1] + 0.5
        yield from zip(batch.to_dict("records"), points, strict=True)


def _roi_name(row: dict[Any, Any]) -> str:
    name = f"{row['kind']} {row['droplet']}"
    if "track" in row:
        name += f" track {row['track']}"
    if "file" in row:
        name += " " + row["file"].encode(errors="replace").decode()
    return name

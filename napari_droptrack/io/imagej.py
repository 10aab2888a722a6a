"""Outlines as Fiji opens them: a stack of labels, and ROIs."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_droptrack.io.files import safe_name
from napari_droptrack.kinds.decision import DEBRIS
from napari_droptrack.results.pictures.labels import painter
from napari_droptrack.results.pictures.result import PictureResult

BATCH = 2000  # outlines


def write_labels(result: PictureResult, path: Path) -> None:
    """A frame at a time."""
    draw = painter(result)
    first = draw(0)
    calibration = result.calibration
    count = result.source.frames
    metadata: dict[str, Any] = {"axes": "TYX"}
    metadata |= {"unit": "um"} if calibration.pixel_um else {}
    metadata |= {"finterval": 1 / calibration.fps} if calibration.fps else {}
    for_imagej = first.dtype == np.uint16  # it has no larger integers
    per_um = 1 / ((calibration.pixel_um or 1) * calibration.to_square[::-1])
    in_cm = bool(calibration.pixel_um) and not for_imagej
    tifffile.imwrite(
        path,
        # On labels this is ten times as fast as the deflate that tifffile would call.
        (bytes(imagecodecs.zlibng_encode(draw(frame).tobytes(), 2)) for frame in range(count)),
        shape=(count, *first.shape),
        dtype=first.dtype,
        imagej=for_imagej,
        bigtiff=not for_imagej,
        metadata=metadata,
        photometric="minisblack",
        resolution=tuple(per_um * (1e4 if in_cm else 1)),
        resolutionunit="CENTIMETER" if in_cm else "NONE",
        compression="zlib",
        rowsperstrip=len(first),
    )


def write_rois(result: PictureResult, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for roi in _rois(result):
            # The ROI itself has the name as it is. The entry's must not lead out of a folder.
            archive.writestr(f"{safe_name(roi.name)}.roi", roi.tobytes())


def _rois(result: PictureResult) -> Iterator[ImagejRoi]:
    table = result.table[result.table.kind != DEBRIS].filter(
        ["frame", "droplet", "kind", "track", "file"]
    )
    for start in range(0, len(table), BATCH):
        batch = table[start : start + BATCH]
        # ImageJ's pixels have their corners at integers.
        points = result.outlines(batch.index.to_numpy())[..., ::-1] + 0.5
        for row, outline in zip(batch.to_dict("records"), points, strict=True):
            name = f"{row['kind']} {row['droplet']}"
            name += f" track {row['track']}" if "track" in row else ""
            name += f" {row['file'].encode(errors='replace').decode()}" if "file" in row else ""
            frame = row["frame"] if result.source.frames > 1 else None
            roi = ImagejRoi.frompoints(outline, name=name, position=frame, t=frame)
            roi.roitype = ROI_TYPE.POLYGON
            roi.options = ROI_OPTIONS.SUB_PIXEL_RESOLUTION
            yield roi

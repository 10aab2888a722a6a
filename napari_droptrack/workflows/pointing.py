"""Add the droplet under a click."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_droptrack.io.models.segmenter import ready_segmenter
from napari_droptrack.io.pictures.sources import reading_pictures
from napari_droptrack.outlines import geometry
from napari_droptrack.results.pictures.result import PictureResult, of_pictures
from napari_droptrack.segmentation.networks.model_choice import model_for
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills.pointing import outline_at
from napari_droptrack.support.errors import InputError

REACH_PX = 700  # only this much around the click is used, so that a huge picture is quick too


def add_at(
    result: PictureResult, point: ArrayLike, frame: int = 0, picture: np.ndarray | None = None
) -> PictureResult:
    """Return the result with a missed droplet added. The point need only be near its middle.

    Args:
        result: What to add to.
        point: y, x in pixels.
        frame: Which frame, or which still of a folder.
        picture: That frame's pixels. Default: from the result's own array or file.

    Raises:
        InputError: If nothing there looks like a droplet. Draw it, and pass it to `adding`.
    """
    result = of_pictures(result)  # which refuses the result of a 3-D run
    result.source.check_frame(frame)
    if picture is None:
        with reading_pictures(result) as frames:
            picture = frames.read(frame)
    place = np.asarray(point, float)
    if place.shape != (2,) or not geometry.in_view(place[None], picture.shape).all():
        raise InputError(f"{place.tolist()} is no y, x point within the picture")
    corner = np.maximum(place - REACH_PX, 0).astype(int)
    top, left = corner
    pyramid = Pyramid.of(picture[top : top + 2 * REACH_PX, left : left + 2 * REACH_PX])
    # A project may have been copied to a machine that lacks its taught segmenter.
    model_file = result.settings.segmenter
    segmenter = ready_segmenter(model_file if Path(model_file).is_file() else "default")
    networks = model_for(segmenter, pyramid)  # the shipped ones, or taught ones if they suit it
    known = result.outlines(result.rows(frame)) - corner
    outline = outline_at(networks, pyramid, place - corner, known)
    if outline is None:
        raise InputError("no further droplet shows there; draw it instead")
    return result.adding(frame, outline + corner, picture)

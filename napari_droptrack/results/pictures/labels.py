"""Draw a result as label images, in which each droplet's pixels hold its number and the rest 0."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import numpy as np

from napari_droptrack.kinds.decision import DROPLET, SATELLITE
from napari_droptrack.outlines import raster
from napari_droptrack.results.census import object_ids
from napari_droptrack.results.pictures.result import PictureResult, of_pictures


def ids_of(result: PictureResult) -> np.ndarray:
    """Return the `track` of each row of the result's table, or its `droplet` if there is none."""
    return object_ids(result.table).to_numpy()


def labels(result: PictureResult) -> Any:
    """The droplets and satellites as labels: each `track` + 1, or without tracks `droplet` + 1.

    Returns:
        An array of the picture's shape. For a movie or a folder it is a dask array of (T, Y, X),
        whose frames are drawn when they are read. Where outlines overlap, a counted one shows,
        and of two such the smaller.
    """
    draw = label_painter(of_pictures(result))
    first = draw(0)
    if result.source.frames == 1 and not result.source.stills:
        return first
    import dask.array

    height, width = first.shape
    return dask.array.map_blocks(  # with a block for each frame
        lambda block_id: draw(block_id[0])[None],
        chunks=((1,) * result.source.frames, (height,), (width,)),
        meta=np.empty((0, 0, 0), first.dtype),
        name=f"labels-{uuid4()}",
    )


def label_painter(result: PictureResult) -> Callable[[int], np.ndarray]:
    """A function that draws the labels of any frame."""
    values = ids_of(result) + 1
    smallest_type = np.min_scalar_type(values.max(initial=0))
    dtype = np.promote_types(smallest_type, np.uint16)
    is_drop = result.sightings.kind.isin([DROPLET, SATELLITE]).to_numpy()
    diameters = result.sightings.diameter_px.to_numpy()
    counted = result.sightings.counted.to_numpy()
    shape = result.source.extent

    def draw(frame: int) -> np.ndarray:
        span = result.rows(frame)
        rows = span.start + np.flatnonzero(is_drop[span])
        # Later rows are painted on top: the counted over the rest, and the small over the large.
        rows = rows[np.lexsort([-diameters[rows], counted[rows]])]
        canvas = np.zeros(shape, dtype)
        raster.paint(canvas, result.outlines(rows), values[rows])
        return canvas

    return draw

"""Draw the frames of an annotated movie, with outlines, ids, a scale bar and the time."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from napari_droptrack.io.pictures.display import as_bytes, contrast_limits
from napari_droptrack.io.pictures.frames import Read
from napari_droptrack.kinds.decision import DEBRIS, DROPLET
from napari_droptrack.outlines.geometry import POINTS
from napari_droptrack.plots.figures import KIND_COLOURS
from napari_droptrack.plots.pictures import scale_bar
from napari_droptrack.results.pictures.labels import ids_of
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.support.units import shown

MIN_LONG_SIDE_PX, MAX_LONG_SIDE_PX = 640, 1920
MARGIN_PX = 6
DRAWN_POINTS = [*range(0, POINTS, 4), 0]  # every fourth point of an outline, and back to the first
MAX_NUMBERED_DROPLETS = 300  # in one frame
CONTRAST_FRAMES = 5  # up to this many frames set a movie's contrast


def frames(result: PictureResult, read: Read) -> Iterator[Image.Image]:
    """Yield each frame of the counted range, annotated. `read(frame)` returns its picture."""
    source = result.source
    span = source.span(result.settings)
    height, width = _movie_shape(result)
    zoom = np.array([height, width]) / source.extent  # along y and x
    font_size = max(max(height, width) // 45, 13)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), font_size)
    cached_tag = lru_cache(4 * MAX_NUMBERED_DROPLETS)(partial(_tag, font=font))
    stride = len(span) // CONTRAST_FRAMES + 1
    limits = contrast_limits([read(frame) for frame in span[::stride]])
    bar_length, bar_label = scale_bar(source.extent[1], result.calibration)
    bar = _scale_bar_image(round(bar_length * zoom[1]), cached_tag(bar_label))
    bar_corner = (width - bar.width - MARGIN_PX, height - bar.height - MARGIN_PX)
    table = result.sightings  # a row per outline
    colours = table.kind.map(KIND_COLOURS).to_numpy()
    is_drawn = (table.kind != DEBRIS).to_numpy()
    is_numbered = (table.kind == DROPLET).to_numpy()
    ids = ids_of(result)

    for frame, caption in zip(span, _captions(result, span), strict=True):
        picture = read(frame)
        if source.stills:  # separate pictures may differ in exposure and in size
            limits = contrast_limits([picture])
        zoomed_height, zoomed_width = (picture.shape[:2] * zoom).round().astype(int).tolist()
        image = Image.fromarray(as_bytes(picture, limits)).resize((zoomed_width, zoomed_height))
        image = image.convert("RGB").crop((0, 0, width, height))  # which pads a smaller picture

        in_frame = result.rows(frame)
        rows = in_frame.start + np.flatnonzero(is_drawn[in_frame])
        zoomed = (result.outlines(rows) + 0.5) * zoom - 0.5  # a pixel's centre is at its index
        outlines = zoomed[:, DRAWN_POINTS, ::-1]  # as (x, y)
        is_crowded = len(rows) > MAX_NUMBERED_DROPLETS
        pen = ImageDraw.Draw(image)
        for row, outline in zip(rows, outlines, strict=True):
            pen.line(outline.round().ravel().tolist(), colours[row], 1 if is_crowded else 2)
        for row, outline in zip(rows, outlines, strict=True):
            if is_numbered[row] and not is_crowded:
                _paste_if_it_fits(image, cached_tag(str(ids[row])), outline)

        caption_tag = _tag(caption, font)
        image.paste(caption_tag, (MARGIN_PX, MARGIN_PX), mask=caption_tag)
        image.paste(bar, bar_corner, mask=bar)
        yield image


def _movie_shape(result: PictureResult) -> list[int]:
    """Return the movie's height and width: in square pixels, and even as H.264 requires."""
    shape = np.array(result.source.extent) * result.calibration.to_square
    long_side = np.clip(shape.max(), MIN_LONG_SIDE_PX, MAX_LONG_SIDE_PX)
    scaled = shape * long_side / shape.max()
    return [max(int(side // 2) * 2, 16) for side in scaled]


def _paste_if_it_fits(image: Image.Image, tag: Image.Image, outline_xy: np.ndarray) -> None:
    if tag.width < np.ptp(outline_xy[:, 0]):
        left, top = outline_xy.mean(axis=0) - np.array(tag.size) / 2
        image.paste(tag, (int(left), int(top)), mask=tag)


def _captions(result: PictureResult, span: range) -> list[str]:
    """Return each frame's file name, or else its time, or else its number."""
    source = result.source
    if source.stills:  # a file's name may not be UTF-8
        return [source.stills[frame].encode(errors="replace").decode() for frame in span]
    fps = result.calibration.fps
    if not fps:
        return [f"frame {frame}" for frame in span]
    unit = shown("time_s", source.frame_times[span[-1]] / fps)  # s, ms or µs
    decimals = max(int(np.ceil(np.log10(fps / unit.factor))), 0)  # enough to tell frames apart
    times = source.seconds(result.settings)[span] * unit.factor
    return [f"{time:.{decimals}f} {unit.unit}" for time in times]


def _tag(words: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    """Return an image of white text on a dark ground, which shows on any picture."""
    tag = Image.new("RGBA", (round(font.getlength(words)) + 6, round(1.3 * font.size)), "#000a")
    ImageDraw.Draw(tag).text((3, 0), words, "white", font)
    return tag


def _scale_bar_image(length: int, tag: Image.Image) -> Image.Image:
    """Return an image of a white bar of this length in px, above its tag."""
    bar = Image.new("RGBA", (max(length + 8, tag.width), tag.height + 12), "#000a")
    left = (bar.width - length) // 2
    bar.paste("white", (left, 4, left + length, 9))
    bar.paste(tag, ((bar.width - tag.width) // 2, 11))
    return bar

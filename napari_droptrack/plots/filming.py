"""Draw the frames of an annotated movie, with outlines, ids, a scale bar and the time."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from napari_droptrack.io.pictures.display import as_bytes, contrast_limits
from napari_droptrack.io.pictures.frames import Read
from napari_droptrack.kinds.decision import DEBRIS, DROPLET
from napari_droptrack.plots.figures import KIND_COLOURS
from napari_droptrack.plots.pictures import scale_bar
from napari_droptrack.results.pictures.labels import ids_of
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.support.units import shown

LONG_SIDE_RANGE_PX = (640, 1920)
MAX_NUMBERED_DROPLETS = 300  # in one frame
CONTRAST_FRAMES = 5  # up to this many frames set a movie's contrast


def frames(result: PictureResult, read: Read) -> Iterator[Image.Image]:
    """Yield each frame of the counted range, annotated, and with even sides as H.264 requires."""
    source = result.source
    span = source.span(result.settings)
    square = np.array(source.extent) * result.calibration.to_square
    long_side = np.clip(square.max(), *LONG_SIDE_RANGE_PX)
    size = 2 * np.maximum(square * long_side / square.max() // 2, 8).astype(int)
    zoom = size / source.extent
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), max(int(size.max()) // 45, 13))
    tag = lru_cache(4 * MAX_NUMBERED_DROPLETS)(lambda words: _tag(words, font))
    limits = contrast_limits([read(frame) for frame in span[:: len(span) // CONTRAST_FRAMES + 1]])
    length, words = scale_bar(source.extent[1], result.calibration)
    bar = _bar(round(length * zoom[1]), tag(words))
    table = result.sightings
    colours = table.kind.map(KIND_COLOURS).to_numpy()
    is_drawn = (table.kind != DEBRIS).to_numpy()
    is_numbered = (table.kind == DROPLET).to_numpy()
    ids = ids_of(result)
    for frame, caption in zip(span, _captions(result, span), strict=True):
        picture = read(frame)
        if source.stills:
            limits = contrast_limits([picture])
        image = Image.fromarray(as_bytes(picture, limits))
        image = image.resize((picture.shape[:2] * zoom).round().astype(int)[::-1].tolist())
        image = image.convert("RGB").crop((0, 0, size[1], size[0]))
        pen = ImageDraw.Draw(image)
        rows = np.r_[result.rows(frame)]
        rows = rows[is_drawn[rows]]
        # Take every fourth of the 200 points, close the loop, and swap (y, x) to (x, y).
        outlines = ((result.outlines(rows) + 0.5) * zoom - 0.5)[:, np.r_[0:200:4, 0], ::-1]
        is_crowded = len(rows) > MAX_NUMBERED_DROPLETS
        for row, outline in zip(rows, outlines, strict=True):
            pen.line(outline.round().ravel().tolist(), colours[row], 1 if is_crowded else 2)
        for row, outline in zip(rows, outlines, strict=True):
            if is_numbered[row] and not is_crowded:
                number = tag(f"{ids[row]}")
                if number.width < np.ptp(outline[:, 0]):
                    corner = outline.mean(axis=0) - np.array(number.size) / 2
                    image.paste(number, tuple(corner.astype(int).tolist()), number)
        time = _tag(caption, font)
        image.paste(time, (6, 6), time)
        image.paste(bar, (image.width - bar.width - 6, image.height - bar.height - 6), bar)
        yield image


def _captions(result: PictureResult, span: range) -> list[str]:
    source = result.source
    if source.stills:
        return [source.stills[frame].encode(errors="replace").decode() for frame in span]
    if not (fps := result.calibration.fps):
        return [f"frame {frame}" for frame in span]
    unit = shown("time_s", source.frame_times[span[-1]] / fps)
    places = max(int(np.ceil(np.log10(fps / unit.factor))), 0)
    times = source.seconds(result.settings)[span] * unit.factor
    return [f"{time:.{places}f} {unit.unit}" for time in times]


def _tag(words: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    """Text in white on a dark ground, which shows on any picture."""
    tag = Image.new("RGBA", (round(font.getlength(words)) + 6, round(1.3 * font.size)), "#000a")
    ImageDraw.Draw(tag).text((3, 0), words, "white", font)
    return tag


def _bar(length: int, tag: Image.Image) -> Image.Image:
    bar = Image.new("RGBA", (max(length + 8, tag.width), tag.height + 12), "#000a")
    left = (bar.width - length) // 2
    bar.paste("white", (left, 4, left + length, 9))
    bar.paste(tag, ((bar.width - tag.width) // 2, 11))
    return bar

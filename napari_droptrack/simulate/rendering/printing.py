"""Print that shows in a picture: captions, time stamps, scale bars, rulers and logos.

The canvas is a square array of brightness, and is changed in place.
"""

import re
import string
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from napari_droptrack.simulate.noise import log_uniform

_FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "cmss10",
    "cmtt10",
)
_ROUND_SIGNS = "00006689"  # These are drawn more often, since they resemble drops.
_LETTERS = re.sub("[oOQD]", "", string.ascii_letters)  # o, O, Q and D look just like bubbles.
_NUMBER_SIGNS = string.digits + _ROUND_SIGNS + "-/"
_WORD_SIGNS = _LETTERS + _ROUND_SIGNS + "ae  "


def add_lettering(canvas: np.ndarray, rng: Generator) -> np.ndarray:
    """Add captions, time stamps, scale bars, rulers and logos. Return each pixel's visibility."""
    size = len(canvas)
    layers = _draw_lettering(size, rng)
    degrees = rng.choice([0, rng.uniform(-8, 8), rng.uniform(0, 360)], p=[0.6, 0.3, 0.1])
    # Stretching the top part of each layer to the full height gives a condensed type.
    top_part = (0, 0, size, rng.choice([size, rng.uniform(0.6, 1) * size]))
    turned = (
        layer.resize(layer.size, box=top_part).rotate(degrees, Image.Resampling.BILINEAR)
        for layer in layers
    )
    ink, plates = (np.array(layer) / 255 for layer in turned)
    dark, bright = 0.3 * canvas.min(), 1.2 * canvas.max()
    ink_brightness, plate_brightness = rng.permutation([dark, bright])
    canvas += plates * (plate_brightness - canvas)
    ink_opacity = rng.choice([1, rng.uniform(0.4, 1)])
    canvas += ink_opacity * ink * (ink_brightness - canvas)
    return 1 - np.maximum(ink, 0.65 * plates)


def _draw_lettering(size: int, rng: Generator) -> tuple[Image.Image, Image.Image]:
    """Return two masks from 0 to 255: of the ink, and of the plates that lie behind some words."""
    ink, plate = Image.new("L", (size, size)), Image.new("L", (size, size))
    draw = ImageDraw.Draw(ink)
    alphabet = list(_NUMBER_SIGNS if rng.random() < 0.65 else _WORD_SIGNS)
    file = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(_FONTS)}.ttf")
    for _ in range(rng.integers(1, 5)):
        x, y = rng.uniform(-0.05, 0.8, 2) * size
        height = log_uniform(rng, 10, 65)
        length = rng.choice([1, 2, 2, 4, 4, 9, 9])
        words = "".join(rng.choice(alphabet, length))
        font = ImageFont.truetype(file, height)
        draw.text((x, y), words, fill=255, font=font)
        dice = rng.random()
        if dice < 0.25:  # Add a scale bar.
            draw.rectangle((x, y - height * rng.uniform(0.1, 0.5), x + 4 * height, y), 255)
        elif dice < 0.45:  # Add a ruler.
            pitch = max(height * rng.uniform(0.2, 0.5), 3)
            for tick, tick_x in enumerate(np.arange(0, size, pitch)):
                tick_end = y - height * (0.1 if tick % 5 == 0 else 0.5)  # Every fifth is longer.
                line = (tick_x, y - height * 1.2, tick_x, tick_end)
                draw.line(line, fill=255, width=int(pitch / 2.5))
        elif dice < 0.7:  # Add a plate behind the words.
            left, top, right, bottom = draw.textbbox((x, y), words, font)
            pad = height * rng.uniform(0.15, 0.6)
            ImageDraw.Draw(plate).rectangle((left - pad, top - pad, right + pad, bottom + pad), 255)
    if rng.random() < 0.35:
        _draw_logo(draw, size, file, rng)
    return ink, plate


def _draw_logo(draw: ImageDraw.ImageDraw, size: int, file: Path, rng: Generator) -> None:
    """Draw a polygon, a star, a wheel or an open ring, at times with a letter cut out of it."""
    x, y = rng.uniform(0.1, 0.9, 2) * size
    radius = log_uniform(rng, 7, 40)
    box = (x - radius, y - radius, x + radius, y + radius)
    stroke = int(radius * rng.uniform(0.1, 0.3)) + 1
    turn = rng.uniform(0, 360)
    kind = rng.choice(["polygon", "star", "wheel", "arc", "badge"])
    if kind == "polygon":
        fill = int(rng.choice([0, 255]))
        draw.regular_polygon((x, y, radius), int(rng.integers(3, 5)), turn, fill, 255, stroke)
    elif kind == "arc":
        draw.arc(box, turn, turn + rng.uniform(150, 270), 255, stroke)
    elif kind == "badge":
        draw.ellipse(box, 255)
        font = ImageFont.truetype(file, 1.5 * radius)
        draw.text((x, y), rng.choice(list(_LETTERS)), 0, font, anchor="mm")
    else:
        rays = np.exp(1j * (turn + np.linspace(0, 2 * np.pi, 2 * rng.integers(3, 9) + 1)))
        rays[1::2] *= rng.uniform(0.3, 0.6) if kind == "star" else 0
        corners = [(x + radius * ray.real, y + radius * ray.imag) for ray in rays]
        if kind == "star":
            draw.polygon(corners, 255)
        else:
            draw.line(corners, 255, stroke)
            draw.ellipse(box, outline=255, width=stroke)

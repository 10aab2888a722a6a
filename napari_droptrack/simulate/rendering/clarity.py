"""How surely anyone would outline each drop of a rendered picture, from 0 to 1.

Outlines are (n, points, 2) arrays of (y, x). Blurs are in px, for each drop. Noise and contrasts
are shares of the picture's full scale.
"""

import numpy as np
from scipy import ndimage

from napari_droptrack.outlines import geometry
from napari_droptrack.simulate.rendering.appearances import Appearance

DEFOCUS_ALLOWANCE_PX = 7  # A drop's defocus is judged against its radius plus this.


def by_edge(
    picture: np.ndarray, outlines: np.ndarray, blur: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the clarity that its edge gives each drop, and whether that edge is dark."""
    step = _outward_step(picture, outlines, blur)
    # A lit centre makes a faint rim plain to see, and counts for about half its contrast.
    core_level = _sample(picture, _shrink(outlines, 0.3)).mean(axis=1)
    rim_level = _sample(picture, _shrink(outlines, 0.85)).mean(axis=1)
    lit_centre = np.minimum((core_level - rim_level) / 500, 3 * step)
    contrast = np.maximum(np.abs(step), lit_centre)
    signal_to_noise = contrast * np.sqrt(geometry.perimeter(outlines)) / noise
    clarity = _ramp(contrast, zero=0.004, one=0.012) * _ramp(signal_to_noise, zero=3.5, one=7)
    # Dirt is dark, so a bright drop can be told from it at a smaller size.
    radius = geometry.radius(outlines)
    is_bright = step < 0
    clarity *= _ramp(np.where(is_bright, radius + 1.1, radius), zero=1.9, one=2.6)
    return clarity, step > 0


def by_look(
    clarity: np.ndarray,
    picture: np.ndarray,
    outlines: np.ndarray,
    appearance: Appearance,
    defocus: np.ndarray,
    visibility: np.ndarray,
    roughness: float,
) -> np.ndarray:
    """Return each drop's clarity, raised by its shading and lowered by defocus and by cover."""
    radius = geometry.radius(outlines)
    if appearance.front_lit or appearance.wrinkles:  # Shading shows these, even with no edge.
        inner_points = np.hstack([_shrink(outlines, scale) for scale in (0.3, 0.6, 0.9)])
        inside = _sample(picture, inner_points) / 255
        # The ground's own texture, which is relative to its brightness, is no sign of a drop.
        shading = inside.std(axis=1) - roughness * inside.mean(axis=1)
        clarity_by_shading = _ramp(shading, zero=0.01, one=0.025)
        clarity = np.maximum(clarity, clarity_by_shading) * _ramp(radius, zero=2.2, one=3.2)
    # A solid disc can still be measured when a thin rim would be blurred away.
    lost_at, sharp_at = (0.26, 0.17) if appearance.solid else (0.15, 0.08)
    sharp = _ramp(defocus / (radius + DEFOCUS_ALLOWANCE_PX), zero=lost_at, one=sharp_at)
    uncovered = _ramp(_sample(visibility, outlines).mean(axis=1), zero=0.4, one=0.7)
    return clarity * sharp * uncovered


def _outward_step(picture: np.ndarray, outlines: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Return the mean rise in brightness going out across each outline, where it is in view."""
    outward = geometry.normals(outlines) * np.maximum(blur, 0.8)[:, None, None]
    steps = (_sample(picture, outlines + outward) - _sample(picture, outlines - outward)) / 255
    in_picture = geometry.in_view(outlines, picture.shape)
    return (steps * in_picture).sum(axis=1) / np.maximum(in_picture.sum(axis=1), 1)


def _shrink(outlines: np.ndarray, scale: float) -> np.ndarray:
    middle = outlines.mean(axis=1, keepdims=True)
    return middle + scale * (outlines - middle)


def _sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    coordinates = np.moveaxis(points, -1, 0)
    return ndimage.map_coordinates(picture, coordinates, output=float, order=1, mode="nearest")


def _ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Map `zero` to 0 and `one` to 1 linearly, and clip to that range."""
    return np.clip((value - zero) / (one - zero), 0, 1)

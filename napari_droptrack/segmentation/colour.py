"""From colour to one channel without losing contrast."""

from collections.abc import Sequence

import numpy as np

from napari_droptrack.segmentation.glare import calm_wild_pixels

AVERAGE = np.full(3, 1 / 3, np.float32)  # keeps the values of a grey picture saved in colour
LUMINANCE = np.array([0.3, 0.59, 0.11], np.float32)


def contrast_axis(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """The mix of R, G and B along which the pictures vary most, signed so that light stays light.

    Plain luminance would erase a red drop on a green or blue ground of the same brightness.
    """
    if pictures[0].ndim == 2:
        return LUMINANCE
    step = max(1, int(np.sqrt(pictures[0].size / 600_000)))
    samples = [np.nan_to_num(p[::step, ::step, :3].reshape(-1, 3).astype(float)) for p in pictures]
    spread = np.mean([np.cov(s.T, bias=True) for s in samples], axis=0)
    # Leaning a little towards grey settles the case where the pictures show only noise.
    axis = np.linalg.eigh(spread + 0.05 * np.trace(spread) + 1e-30)[1][:, -1]
    return (axis if axis @ LUMINANCE >= 0 else -axis).astype(np.float32)


def _mix(picture: np.ndarray, axis: np.ndarray | None) -> np.ndarray:
    """Not as a matrix product, whose threads would go on spinning while PyTorch needs the cores."""
    red, green, blue = contrast_axis([picture]) if axis is None else axis
    grey = np.multiply(picture[..., 0], red, dtype=np.float32)
    grey += np.multiply(picture[..., 1], green, dtype=np.float32)
    grey += np.multiply(picture[..., 2], blue, dtype=np.float32)
    return grey


def to_grey(picture: np.ndarray, axis: np.ndarray | None = None) -> np.ndarray:
    """A float32 picture, mixed along this axis or its own best one.

    Gaps (NaN or infinite), as in a simulation's solids, take the median.
    """
    grey = picture.astype(np.float32) if picture.ndim == 2 else _mix(picture, axis)
    if picture.dtype.kind == "f" and not (known := np.isfinite(grey)).all():
        grey[~known] = np.median(grey[known]) if known.any() else 0
    calm_wild_pixels(grey)
    return grey

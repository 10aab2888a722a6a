"""Scale pictures of any bit depth to 8 bits, for display."""

from collections.abc import Sequence

import numpy as np


def contrast_limits(pictures: Sequence[np.ndarray]) -> tuple[float, float]:
    """The values to show as black and white.

    8-bit pictures are shown as they are, unless they are dark. All others are stretched between
    the 0.1% and 99.9% quantiles of a sample of their pixels.
    """
    if pictures[0].dtype == np.uint8 and max(picture.max() for picture in pictures) > 100:
        return 0, 255
    step = int(np.sqrt(pictures[0].size) / 500) + 1  # this samples about 500 × 500 px
    samples = [np.atleast_3d(picture)[::step, ::step, :3].ravel() for picture in pictures]
    values = np.concatenate(samples).astype(float)
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return 0, 1
    low, high = np.quantile(values, [0.001, 0.999])
    if high > low:
        return low, high
    return values.min(), values.min() + (np.ptp(values) or 1)


def as_bytes(picture: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """The picture as 8-bit grey or RGB, with `limits` as black and white."""
    picture = picture[..., :3] if picture.ndim == 3 else picture
    if picture.dtype == np.uint8 and limits == (0, 255):
        return picture
    black, white = limits
    scaled = (picture.astype(np.float32) - black) * (255 / (white - black))
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)

"""Pictures of any depth as bytes to show."""

from collections.abc import Sequence

import numpy as np


def contrast_limits(pictures: Sequence[np.ndarray]) -> tuple[float, float]:
    """Bytes are shown as they are. Anything else is stretched, but for a few wild pixels."""
    if pictures[0].dtype == np.uint8 and max(own.max() for own in pictures) > 100:
        return 0, 255
    step = int(np.sqrt(pictures[0].size) / 500) + 1
    values = np.concatenate([np.atleast_3d(own)[::step, ::step, :3].ravel() for own in pictures])
    values = np.append(values[np.isfinite(values)], [] if np.isfinite(values).any() else [0])
    low, high = np.quantile(values, [0.001, 0.999])
    return (low, high) if high > low else (values.min(), values.min() + (np.ptp(values) or 1))


def as_bytes(picture: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Grey or RGB."""
    picture = picture[..., :3] if picture.ndim == 3 else picture
    if picture.dtype == np.uint8 and limits == (0, 255):
        return picture
    scaled = (picture.astype(np.float32) - limits[0]) * (255 / (limits[1] - limits[0]))
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)

"""From the volume of every drop to a count, a Sauter diameter and shares of log-volume bins."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def derive_edges(steps: Sequence[np.ndarray], bins: int) -> np.ndarray:
    """Even bins of log10(volume) over all but the extreme drops, which join the outer bins."""
    volumes = np.concatenate(steps)
    low, high = np.quantile(np.log10(volumes), [0.001, 0.999]) if len(volumes) else (0, 0)
    margin = max(0, 0.05 * bins - (high - low)) / 2  # equal drops still need distinct edges
    return np.linspace(low - margin, high + margin, bins + 1)


def summarise(steps: Sequence[np.ndarray], edges: np.ndarray, open_ended: bool) -> pd.DataFrame:
    """Columns ND, d32 and B0, B1, …. A step with no drops is all zeros."""
    counts = np.array([len(volumes) for volumes in steps])
    step = np.repeat(np.arange(len(steps)), counts)
    volumes = np.concatenate(steps)
    size = np.log10(volumes).clip(edges[0], edges[-1]) if open_ended else np.log10(volumes)
    binned = np.histogram2d(step, size, [np.arange(len(steps) + 1), edges])[0]
    shares = binned / np.maximum(binned.sum(axis=1, keepdims=True), 1)
    diameters = np.cbrt(6 * volumes / np.pi)
    cubes, squares = (np.bincount(step, diameters**power, len(steps)) for power in (3, 2))
    d32 = cubes / np.where(squares > 0, squares, 1)
    return pd.DataFrame({"ND": counts, "d32": d32} | {f"B{i}": s for i, s in enumerate(shares.T)})

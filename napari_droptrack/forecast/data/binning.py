"""Summarise the volumes of a simulation's drops as a count, a Sauter diameter and a histogram.

`volumes_by_step` has one array for each time step, with the volume of every drop at that step.
Size classes, as from laser diffraction, have diameters for edges and a row of shares for each step.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

MIN_BIN_WIDTH_DECADES = 0.05


def derive_edges(volumes_by_step: Sequence[np.ndarray], bins: int) -> np.ndarray:
    """Return even bin edges in log10(volume), from the 0.1th to the 99.9th percentile of drops."""
    volumes = np.concatenate(volumes_by_step)
    low, high = np.quantile(np.log10(volumes), [0.001, 0.999]) if len(volumes) else (0, 0)
    return _even_edges(low, high, bins)


def edges_of_classes(runs: Sequence[tuple[Sequence[float], pd.DataFrame]], bins: int) -> np.ndarray:
    """Return even bin edges in log10(volume) that span the runs' filled size classes."""
    ends = []
    for diameters, shares in runs:
        cumulative = np.append(0, shares.mean().cumsum())
        ends += np.interp([0.001, 0.999], cumulative, _log_volumes(diameters)).tolist()
    return _even_edges(min(ends), max(ends), bins)


def _even_edges(low: float, high: float, bins: int) -> np.ndarray:
    margin = max(0, MIN_BIN_WIDTH_DECADES * bins - (high - low)) / 2
    return np.linspace(low - margin, high + margin, bins + 1)


def _log_volumes(diameters: Sequence[float]) -> np.ndarray:
    return np.log10(np.pi / 6 * np.array(diameters) ** 3)


def rebin(
    diameters: Sequence[float], shares: pd.DataFrame, edges: np.ndarray, open_ended: bool
) -> pd.DataFrame:
    """Move the shares of size classes to bins, taking each class as even on a logarithmic scale."""
    classes = _log_volumes(diameters)
    below = ((edges - classes[:-1, None]) / np.diff(classes)[:, None]).clip(0, 1)
    if open_ended:
        below[:, 0], below[:, -1] = 0, 1
    binned = shares.to_numpy() @ np.diff(below, axis=1)
    total = binned.sum(axis=1, keepdims=True)
    return pd.DataFrame(binned / np.where(total == 0, 1, total)).add_prefix("B")


def summarise(
    volumes_by_step: Sequence[np.ndarray], edges: np.ndarray, open_ended: bool
) -> pd.DataFrame:
    """Return a row per step: the count ND, the Sauter diameter d32 and the bins' shares B0, B1, ….

    Shares are by number, and a step with no drops is all zero. `edges` are in log10(volume). If the
    bins are `open_ended`, drops beyond the edges count in the outer two.
    """
    steps = len(volumes_by_step)
    counts = np.array([len(volumes) for volumes in volumes_by_step])
    step_of_drop = np.repeat(np.arange(steps), counts)
    volumes = np.concatenate(volumes_by_step)
    log_volumes = np.log10(volumes)
    if open_ended:
        log_volumes = log_volumes.clip(edges[0], edges[-1])
    histogram, _, _ = np.histogram2d(step_of_drop, log_volumes, [np.arange(steps + 1), edges])
    shares = histogram / np.maximum(histogram.sum(axis=1, keepdims=True), 1)
    diameters = np.cbrt(6 * volumes / np.pi)
    cubes = np.bincount(step_of_drop, diameters**3, steps)
    squares = np.bincount(step_of_drop, diameters**2, steps)
    d32 = cubes / np.where(squares > 0, squares, 1)  # Σd³ / Σd²
    bins = {f"B{index}": share for index, share in enumerate(shares.T)}
    return pd.DataFrame({"ND": counts, "d32": d32} | bins)

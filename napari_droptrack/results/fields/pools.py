"""Find the pool or the jet among a run's drops, by where it is attached."""

import numpy as np
import pandas as pd

from napari_droptrack.volumes.measuring import CONTACT


def is_pool(drops: pd.DataFrame, cell: float) -> pd.Series:
    """Mark, at each time, the body that holds the place that stays wet longest.

    Such a place is an anchor: a nozzle, or a tank's floor. Every body that wets a side of the
    domain starts one, as the box around what it wets, unless it holds one already. At each later
    time the anchor goes to the body that wets most of it, and shrinks to that part. So a drop that
    pinches off does not take it along, however large it is. Of anchors that last equally long, the
    one with the largest volume is the pool's.
    """
    attached = drops.dropna(subset=CONTACT)
    boxes = attached[CONTACT].to_numpy().reshape(-1, 2, 3) + np.array([[-cell], [cell]]) / 2
    volumes = attached.volume.to_numpy()
    holders: list[list[int]] = []  # for each anchor, its row of `attached` at each time
    anchors, numbers = np.empty((0, 2, 3)), np.empty(0, int)  # of those that are still wet
    for rows in attached.groupby("frame").indices.values():
        lows = np.maximum(anchors[:, None, 0], boxes[rows, 0])  # (anchors, bodies, 3)
        highs = np.minimum(anchors[:, None, 1], boxes[rows, 1])
        overlaps = (highs - lows).clip(0).prod(axis=2)
        wet = np.flatnonzero(overlaps.any(axis=1))
        bodies = overlaps[wet].argmax(axis=1)
        for number, row in zip(numbers[wet], rows[bodies], strict=True):
            holders[number].append(row)
        newcomers = np.delete(rows, bodies)
        kept = np.stack([lows[wet, bodies], highs[wet, bodies]], axis=1)
        anchors = np.concatenate([kept, boxes[newcomers]])
        numbers = np.concatenate([numbers[wet], len(holders) + np.arange(len(newcomers))])
        holders += [[row] for row in newcomers]
    pool = max(holders, key=lambda rows: (len(rows), volumes[rows].sum()), default=[])
    return pd.Series(drops.index.isin(attached.index[pool]), drops.index)

"""Find the pool or the jet among a run's drops, by where it is attached."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.volumes.measuring import CONTACT


class _Anchor(NamedTuple):
    """A place on the domain's sides that has stayed wet. The greatest is the pool's."""

    times: int  # for how long
    sides: int  # how many sides of the domain's box it reaches
    volume: float  # of its holders, summed over time
    row: int  # of the body that holds it now
    box: np.ndarray  # its lowest and highest corner
    earlier: "_Anchor | None"


def is_pool(drops: pd.DataFrame, bounds: np.ndarray, cell: float) -> pd.Series:
    """Mark, at each time, the body that holds the place that stays wet longest.

    That is a nozzle, or a tank's floor. Each body inherits the best anchor of the time before that
    it still wets, and the anchor shrinks to that part, as in Viterbi's algorithm. So a drop that
    pinches off soon loses the anchor, however large it is. If nothing in the run is attached, as in
    a field that was cut out of a larger one, only its size can tell the bulk.
    """
    attached = drops.dropna(subset=CONTACT)
    if attached.empty:
        return drops.groupby("frame").volume.rank(method="first", ascending=False) == 1
    boxes = attached[CONTACT].to_numpy().reshape(-1, 2, 3) + np.array([[-cell], [cell]]) / 2
    volumes = attached.volume.to_numpy()

    def held_by(row: int, earlier: _Anchor | None) -> _Anchor:
        box = boxes[row] if earlier is None else boxes[row].clip(*earlier.box)
        sides = int(np.sum([box[0] < bounds[0], box[1] > bounds[1]]))
        times, volume = (0, 0) if earlier is None else (earlier.times, earlier.volume)
        return _Anchor(times + 1, sides, volume + volumes[row], row, box, earlier)

    anchors: list[_Anchor] = []
    best = []
    for rows in attached.groupby("frame").indices.values():
        lows, highs = np.reshape([anchor.box for anchor in anchors], (-1, 2, 3)).swapaxes(0, 1)
        wetted = ((boxes[rows, None, 0] < highs) & (boxes[rows, None, 1] > lows)).all(axis=2)
        inherited = ([anchors[number] for number in np.flatnonzero(wets)] for wets in wetted)
        anchors = [
            held_by(row, max(earlier, default=None))
            for row, earlier in zip(rows, inherited, strict=True)
        ]
        best.append(max(anchors))
    pool = []
    anchor: _Anchor | None = max(best)
    while anchor is not None:
        pool.append(anchor.row)
        anchor = anchor.earlier
    return pd.Series(drops.index.isin(attached.index[pool]), drops.index)

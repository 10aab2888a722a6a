"""A channel's signal: the intensity above the background, less what another dye adds to it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.measures.assay import levels
from napari_droptrack.measures.brightness import column_names
from napari_droptrack.results.pictures.source import Source

# Among packed droplets, the ring around one lies in its neighbours. So a dye's background is this
# quantile of those in a square of so many diameters.
BACKGROUND_QUANTILE, BACKGROUND_DIAMETERS = 0.2, 5
MIN_DROPLETS_FOR_BLEED = 5
MIN_HEIGHT_OVER_BLEED = 1.5  # true positives rise this many times as high as the bleed-through


class Bleed(NamedTuple):
    """Bleed-through: a share of another channel's signal shows in this one."""

    channel: str
    share: float
    negative: float  # the level of that channel's negatives

    def amount(self, signal: pd.Series) -> pd.Series:
        return self.share * (signal - self.negative)


def is_dye(channel: str, source: Source) -> bool:
    """Whether this is a channel of its own, beside the one that gave the outlines."""
    return source.outlined is not None and channel != source.outlined


def raw_signal(rows: pd.DataFrame, channel: str, of_dye: bool = False) -> pd.Series:
    """The intensity above the background. The usual background stands in for one that is hidden."""
    measured = rows.reindex(columns=column_names(channel))
    intensity, background = (measured[name].astype(float) for name in measured)
    if of_dye and "y_px" in rows and len(rows):
        squares = rows[["y_px", "x_px"]] // (BACKGROUND_DIAMETERS * rows.diameter_px.median())
        around = background.groupby([rows.frame, squares.y_px, squares.x_px])
        background = around.transform("quantile", BACKGROUND_QUANTILE)
    return intensity - background.fillna(background.median() if background.notna().any() else 0)


def find_bleed(
    signal: np.ndarray,
    split: levels.Split,
    channel: str,
    other: np.ndarray,
    its_split: levels.Split,
) -> Bleed | None:
    """The bleed-through from another channel, if the signals prove it.

    They do if all that channel's positives are raised here, and true positives lie well above that.
    """
    there = other > its_split.cut
    if min(there.sum(), (~there).sum()) < MIN_DROPLETS_FOR_BLEED:
        return None
    found = levels.levels(np.sort(signal[there]))
    raised = next((level for level in found if level.size >= levels.MIN_NEGATIVES), None)
    if raised is None or raised.median <= split.cut:
        return None
    height = raised.median - split.negative.median
    is_far_above = signal[~there] > split.negative.median + MIN_HEIGHT_OVER_BLEED * height
    if is_far_above.sum() < levels.MIN_NEGATIVES:
        return None
    negative = its_split.negative.median
    return Bleed(channel, height / (np.median(other[there]) - negative), negative)

"""Which forecast method errs least, as both the bars of errors and the verdicts show it.

`metrics` has a row per method and feature, and a baseline is a method such as the last value.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data.features import Features

OVERALL = "overall"
SIZE_SHARES = "size shares"
MAX_WINNING_RATIO = 0.999  # a baseline beats a model if its error is below this × the model's
MIN_WINNING_MARGIN = 1e-6  # and lower by this too, so that rounding cannot decide


def grouped_errors(metrics: pd.DataFrame, features: Features) -> pd.DataFrame:
    """Return each method's relative RMSE: overall, by quantity, and in the size shares together."""
    errors = metrics.pivot_table("relative_rmse", "feature", "method", aggfunc="first")
    errors = errors[metrics.method.unique()]
    groups = errors.loc[[OVERALL, *features.quantities]]
    groups.index = [wording.feature_name(features, name) for name in groups.index]
    if features.shares:
        groups.loc[SIZE_SHARES] = np.sqrt((errors.loc[list(features.shares)] ** 2).mean())
    return groups


def losses(groups: pd.DataFrame, model: str, baselines: Collection[str]) -> str:
    """Name the best baseline in each group of errors in which one beats the model."""
    rivals = groups[list(baselines)]
    is_lost = rivals.min(axis=1) < MAX_WINNING_RATIO * groups[model] - MIN_WINNING_MARGIN
    winners = rivals[is_lost].idxmin(axis=1)
    return ", ".join(f"{winner} ({group})" for group, winner in winners.items())

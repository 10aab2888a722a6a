"""Forecasts that need no network. A model should beat them all."""

import warnings

import numpy as np

from napari_droptrack.forecast.data.training_set import (
    TrainingSet,
    extend_short_cases,
    truncate_or_repeat_last,
)

NEAREST_CASES = 3


def baselines(
    training_set: TrainingSet, observed: np.ndarray, horizon: int
) -> dict[str, np.ndarray]:
    """Return the forecast of each baseline, by its name, from the `observed` steps of one case."""
    steps = len(observed)
    cases = extend_short_cases(training_set.cases, steps + horizon)[:, : steps + horizon]
    differences = training_set.scaler.scale(cases[:, :steps]) - training_set.scaler.scale(observed)
    nearest = np.argsort((differences**2).sum(axis=(1, 2)))[:NEAREST_CASES]
    trend = np.column_stack([_damped_trend(series, horizon) for series in observed.T])
    return {
        "last value": truncate_or_repeat_last(observed[-1:], horizon),
        "mean case": cases[:, steps:].mean(axis=0),
        "nearest cases": cases[nearest, steps:].mean(axis=0),
        "damped trend": training_set.features.to_valid_values(trend, observed),
    }


def _damped_trend(series: np.ndarray, horizon: int) -> np.ndarray:
    """Forecast one feature by Holt's exponential smoothing with a damped trend."""
    from statsmodels.tsa.holtwinters import Holt

    if len(series) < 4 or np.ptp(series) == 0:
        return np.full(horizon, series[-1])
    with warnings.catch_warnings(action="ignore"):  # a rough fit is all that a baseline needs
        model = Holt(
            series / np.ptp(series), damped_trend=True, initialization_method="legacy-heuristic"
        )
        return model.fit(use_brute=False).forecast(horizon) * np.ptp(series)

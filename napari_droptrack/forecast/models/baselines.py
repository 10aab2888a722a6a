"""Simple forecasts of a simulation run (a case), which a trained model should beat.

A history is the run's observed steps, and the horizon is the number of steps to forecast.
"""

import warnings

import numpy as np

from napari_droptrack.forecast.data.training_set import (
    TrainingSet,
    extend_short_cases,
    truncate_or_repeat_last,
)

NEAREST_CASES = 3
MIN_STEPS_FOR_TREND = 4


def forecast_baselines(
    training_set: TrainingSet, history: np.ndarray, horizon: int
) -> dict[str, np.ndarray]:
    """Return each baseline's forecast, (horizon, features), from a history of (steps, features)."""
    steps = len(history)
    cases = extend_short_cases(training_set.cases, steps + horizon)[:, : steps + horizon]
    differences = training_set.scaler.scale(cases[:, :steps]) - training_set.scaler.scale(history)
    squared_distances = (differences**2).sum(axis=(1, 2))
    nearest = np.argsort(squared_distances)[:NEAREST_CASES]
    trend = np.column_stack([_damped_trend(series, horizon) for series in history.T])
    return {
        "last value": truncate_or_repeat_last(history[-1:], horizon),
        "mean case": cases[:, steps:].mean(axis=0),
        "nearest cases": cases[nearest, steps:].mean(axis=0),
        "damped trend": training_set.features.clip_to_valid(trend, history),
    }


def _damped_trend(series: np.ndarray, horizon: int) -> np.ndarray:
    """Forecast one feature by Holt's exponential smoothing with a damped trend."""
    from statsmodels.tsa.holtwinters import Holt

    span = np.ptp(series)
    if len(series) < MIN_STEPS_FOR_TREND or span == 0:
        return np.full(horizon, series[-1])
    with warnings.catch_warnings(action="ignore"):  # a rough fit is all that a baseline needs
        model = Holt(series / span, damped_trend=True, initialization_method="legacy-heuristic")
        return model.fit(use_brute=False).forecast(horizon) * span

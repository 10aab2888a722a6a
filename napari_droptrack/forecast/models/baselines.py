"""Forecasts that need no network. A model should beat them all."""

import warnings

import numpy as np

from napari_droptrack.forecast.data.library import Library, complete, to_length

NEAREST = 3


def baselines(library: Library, observed: np.ndarray, horizon: int) -> dict[str, np.ndarray]:
    steps = len(observed)
    cases = complete(library.cases, steps + horizon)[:, : steps + horizon]
    apart = library.scaler.scale(cases[:, :steps]) - library.scaler.scale(observed)
    nearest = np.argsort((apart**2).sum(axis=(1, 2)))[:NEAREST]
    trend = np.column_stack([_damped_trend(series, horizon) for series in observed.T])
    return {
        "last value": to_length(observed[-1:], horizon),
        "mean case": cases[:, steps:].mean(axis=0),
        "nearest cases": cases[nearest, steps:].mean(axis=0),
        "damped trend": library.features.physical(trend, observed),
    }


def _damped_trend(series: np.ndarray, horizon: int) -> np.ndarray:
    from statsmodels.tsa.holtwinters import Holt

    if len(series) < 4 or np.ptp(series) == 0:
        return np.full(horizon, series[-1])
    with warnings.catch_warnings(action="ignore"):  # a rough fit is all that a baseline needs
        model = Holt(
            series / np.ptp(series), damped_trend=True, initialization_method="legacy-heuristic"
        )
        return model.fit(use_brute=False).forecast(horizon) * np.ptp(series)

"""Fit a measured value against a run's condition. Each replicate run is one observation."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from napari_droptrack.support.errors import InputError


class PowerLaw(NamedTuple):
    """y = prefactor * x**exponent, with 95% intervals, by least squares in the logarithms."""

    exponent: float
    exponent_lower: float
    exponent_upper: float
    prefactor: float
    prefactor_lower: float
    prefactor_upper: float
    r2: float
    replicates: int

    def __str__(self) -> str:
        margin = self.exponent_upper - self.exponent
        decimals = 4 if margin < 0.002 else 3 if margin < 0.02 else 2
        numbers = self.exponent, self.exponent_lower, self.exponent_upper
        value, low, high = (f"{number:z.{decimals}f}" for number in numbers)
        return f"exponent {value} (95%: {low} to {high})"


def fit_power_law(x: np.ndarray, y: np.ndarray) -> tuple[PowerLaw, pd.DataFrame]:
    """Fit y = a·xᵇ. Also return its curve: `x`, `y`, and the 95% band's `lower` and `upper`."""
    if x.dtype.kind not in "iuf":
        raise InputError("a power law needs a condition of numbers")
    if len(x) < 3 or len(set(x)) < 2:
        raise InputError("a power law needs three results, under at least two conditions")
    if min(x.min(), y.min()) <= 0:
        raise InputError("a power law needs values above zero")
    from statsmodels.regression.linear_model import OLS

    grid = np.geomspace(x.min(), x.max(), 50)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant figure has no r²
        fit = OLS(np.log(y), np.vander(np.log(x), 2)).fit()  # its two columns are log x and 1
        slope, intercept = fit.params
        slope_interval, intercept_interval = fit.conf_int()
        line = fit.get_prediction(np.vander(np.log(grid), 2))
        law = PowerLaw(
            exponent=slope,
            exponent_lower=slope_interval[0],
            exponent_upper=slope_interval[1],
            prefactor=np.exp(intercept),
            prefactor_lower=np.exp(intercept_interval[0]),
            prefactor_upper=np.exp(intercept_interval[1]),
            r2=fit.rsquared,
            replicates=len(x),
        )
    curve = np.exp(np.column_stack([np.log(grid), line.predicted_mean, line.conf_int()]))
    return law, pd.DataFrame(curve, columns=["x", "y", "lower", "upper"])


def means_by_level(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Return a row per distinct x (a `level`), with the mean of y and Student's 95% interval."""
    levels = pd.Series(y).groupby(x).agg(replicates="size", mean="mean", sem="sem")
    t_quantile = special.stdtrit(levels.replicates - 1, 0.975)
    margin = t_quantile * levels["sem"]
    levels = levels.assign(lower=levels["mean"] - margin, upper=levels["mean"] + margin)
    return levels.drop(columns="sem").rename_axis("level").reset_index()

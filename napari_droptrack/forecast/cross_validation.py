"""Cross-validated errors on the training cases, which set the width of the prediction band.

They also set the weight of a forecast that uses the operating conditions against a "blind" one,
which ignores them. A case is one simulation run, and `observed` is the number of its first steps
that a forecast starts from.
"""

from dataclasses import dataclass

import numpy as np

from napari_droptrack.forecast import bands
from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES
from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.trust import MAX_USUAL_DISTANCE_RATIO, Neighbours

MIN_CONDITIONS_GAIN = 0.005  # conditions that remove a smaller share of the error are not used


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The forecasts of the training cases by models that did not see them.

    Arrays are (cases, lead times, features) in scaled units, and NaN once a case has ended.
    """

    training_set: TrainingSet
    forecasts: np.ndarray
    errors: np.ndarray  # forecast minus truth
    neighbours: Neighbours
    conditions_weight: float  # of the forecast with conditions; the one without has the rest
    conditions_gain: float | None  # the share of the error that they remove, if it was measured

    @classmethod
    def of(
        cls,
        training_set: TrainingSet,
        observed: int,
        forecasts: np.ndarray,
        blind: np.ndarray | None,
    ) -> "CrossValidation":
        """Score `forecasts` made from `observed` steps, blended with any `blind` ones."""
        truth = training_set.truth[:, observed : training_set.calibrated_length]
        prefixes = training_set.prefixes(observed)
        weight, gain = 1.0, None
        forecasts = forecasts[:, : truth.shape[1]]
        if blind is not None:
            blind = blind[:, : truth.shape[1]]
            correction = forecasts - blind
            weight, case_weights, gain = _fit_weight(
                blind - truth, correction, training_set.is_size_bin
            )
            forecasts = blind + case_weights[:, None, None] * correction
        observed_values = training_set.scaler.unscale(prefixes)
        forecasts = training_set.scaler.scale(
            training_set.to_valid_values(forecasts, observed_values)
        )
        # With no step observed, only the conditions tell cases apart.
        neighbours = Neighbours(training_set, prefixes, weight if observed else 1)
        return cls(training_set, forecasts, forecasts - truth, neighbours, weight, gain)

    def band(self, horizon: int, level: float, whole_trajectory: bool) -> bands.Band:
        """Return the band before `Band.widened` allows for a case's distance from the others."""
        # Each case's distance from the nearest other, over the usual such distance.
        distance_ratio = self.neighbours.training_distance_ratio
        errors = self.errors / bands.widening(distance_ratio)[:, None, None]
        is_usual = distance_ratio <= MAX_USUAL_DISTANCE_RATIO
        runs_to_the_end = ~np.isnan(errors[:, -1, 0])
        if np.count_nonzero(is_usual & runs_to_the_end) >= MIN_TRAINING_CASES:
            errors = errors[is_usual]  # an outlier's errors say nothing about other cases
        return bands.calibrate(
            errors, self.training_set.is_size_bin, horizon, level, whole_trajectory
        )

    @property
    def notes(self) -> list[str]:
        if self.conditions_gain is None:
            return []
        if self.conditions_gain > 0:
            return [f"the conditions cut the error on left-out cases by {self.conditions_gain:.0%}"]
        return ["the conditions did not help on left-out cases, so they are not used"]


def _fit_weight(
    errors: np.ndarray, correction: np.ndarray, is_size_bin: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """Find the w in 0..1 that minimises |errors + w · correction|², by least squares.

    `errors` are those of the blind forecast, and `correction` is what the conditions add to it.

    Returns:
        The weight, each case's weight as fitted to the other cases alone, and the share of the RMS
        error that those leave-one-out weights remove.
    """
    correction = correction * ~np.isnan(errors)
    errors = np.nan_to_num(errors)
    # Each quantity counts equally, and the size shares together count as one.
    feature_scale = (errors**2).sum(axis=(0, 1))
    feature_scale[is_size_bin] = feature_scale[is_size_bin].sum()

    def sum_by_case(products: np.ndarray) -> np.ndarray:
        return (products / (feature_scale + 1e-12)).sum(axis=(1, 2))

    # For each case, |e + w·c|² = before − 2w·cross + w²·square, which is least at cross / square.
    before = sum_by_case(errors**2)
    cross = sum_by_case(-errors * correction)
    square = sum_by_case(correction**2)
    case_weights = ((cross.sum() - cross) / (square.sum() - square + 1e-12)).clip(0, 1)
    after = before - 2 * case_weights * cross + case_weights**2 * square
    gain = 1 - np.sqrt((after.sum().clip(0) + 1e-12) / (before.sum() + 1e-12))
    if gain < MIN_CONDITIONS_GAIN:
        return 0.0, np.zeros(len(case_weights)), 0.0
    return float(np.clip(cross.sum() / square.sum(), 0, 1)), case_weights, float(gain)

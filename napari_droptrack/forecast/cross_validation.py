"""Cross-validated forecast errors on the training cases, which set the prediction interval (band).

A case is one simulation run, and its conditions are fixed inputs such as a stirring speed. Where
there are conditions, each case is forecast both with and without them, and the errors also decide
how to weight those two forecasts.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_droptrack.forecast import bands
from napari_droptrack.forecast.data.cases import MIN_TRAINING_CASES
from napari_droptrack.forecast.data.training_set import TrainingSet, truncate_or_repeat_last
from napari_droptrack.forecast.following import Following
from napari_droptrack.forecast.models.course import Courses
from napari_droptrack.forecast.trust import MAX_USUAL_DISTANCE_RATIO, Neighbours

MIN_CONDITIONS_GAIN = 0.005  # conditions that remove a smaller share of the error are not used
EPSILON = 1e-12  # prevents a division by zero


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
    following: Following | None = None  # how the forecasts were corrected by each run's own course
    _bands: dict[tuple[float, bool], bands.Band] = field(default_factory=dict)

    @classmethod
    def from_forecasts(
        cls,
        training_set: TrainingSet,
        observed_steps: int,
        forecasts: np.ndarray,
        without_conditions: np.ndarray | None = None,
        courses: Courses | None = None,
    ) -> "CrossValidation":
        """Score the forecasts, after blending them with any that were made without conditions.

        With `courses`, they are also corrected by each case's own course.
        """
        truth = training_set.scaled_truth[:, observed_steps : training_set.calibrated_length]
        leads = truth.shape[1]
        forecasts = forecasts[:, :leads]
        weight, gain = 1.0, None
        if without_conditions is not None:
            base = without_conditions[:, :leads]
            correction = forecasts - base
            weight, case_weights, gain = _fit_weight(
                base - truth, correction, training_set.is_size_bin
            )
            forecasts = base + case_weights[:, None, None] * correction
        following = Following(courses, observed_steps, forecasts) if courses else None
        forecasts = following.left_out.forecasts if following else forecasts
        # Score the forecasts as a user would get them: clipped to what is possible.
        histories = training_set.histories(observed_steps)
        scaler = training_set.scaler
        clipped = training_set.unscale_and_clip(forecasts, scaler.unscale(histories))
        forecasts = scaler.scale(clipped)
        # With no step observed, only the conditions tell cases apart.
        neighbours = Neighbours(training_set, histories, weight if observed_steps else 1)
        return cls(training_set, forecasts, forecasts - truth, neighbours, weight, gain, following)

    @cached_property
    def _comparable_errors(self) -> np.ndarray:
        """The errors as those of a typical case, with NaN for a case that has no say in a band."""
        # Each case's distance from the nearest other, over the usual such distance.
        distance_ratio = self.neighbours.training_distance_ratio
        errors = self.errors / bands.widening_factor(distance_ratio)[:, None, None]
        if self.following:
            errors = errors / self.following.left_out.error_scales
        is_usual = distance_ratio <= MAX_USUAL_DISTANCE_RATIO
        runs_to_the_end = ~np.isnan(errors[:, -1, 0])
        if np.count_nonzero(is_usual & runs_to_the_end) >= MIN_TRAINING_CASES:
            errors[~is_usual] = np.nan  # an outlier's errors say nothing about other cases
        return errors

    def band(self, horizon: int, level: float, whole_trajectory: bool) -> bands.Band:
        """Return the band before `Band.widen` allows for a case's distance from the others."""
        key = level, whole_trajectory
        if key not in self._bands:
            is_size_bin = self.training_set.is_size_bin
            self._bands[key] = bands.calibrate(self._comparable_errors, is_size_bin, *key)
        return self._bands[key].until(horizon)

    def cancellation(self, leads: slice) -> np.ndarray:
        """Return each feature's error in a mean over these lead times, over its mean error there.

        It is near 1 where a forecast drifts off, and small where the run fluctuates about it. It is
        raised by its standard error, or a run that is asked often would stop when it dips.
        """
        errors = self._complete_errors(leads)
        errors = errors[~np.isnan(errors[:, -1, 0])]
        of_mean = np.linalg.norm(errors.mean(axis=1), axis=0)
        ratio = (of_mean + EPSILON) / (np.linalg.norm(errors, axis=0).mean(axis=0) + EPSILON)
        return np.minimum(ratio * (1 + 1 / np.sqrt(2 * len(errors))), 1)

    def width_without_each_case(self, leads: slice, level: float) -> np.ndarray:
        """Return (cases, features): the band that the other cases give, over that from all.

        The band is that of a mean over these lead times.
        """
        return bands.width_without_each(self._complete_errors(leads).mean(axis=1), level)

    def _complete_errors(self, leads: slice) -> np.ndarray:
        """Return the errors at these lead times. Past the last, they stay as they were."""
        return truncate_or_repeat_last(self._comparable_errors, leads.stop)[:, leads]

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

    `errors` are those of the forecast without conditions, and `correction` is what they add.

    Returns:
        The weight, each case's weight as fitted to the other cases alone, and the share of the RMS
        error that those leave-one-out weights remove.
    """
    correction = correction * ~np.isnan(errors)
    errors = np.nan_to_num(errors)
    # Each feature counts equally, except that the size bins together count as one.
    feature_scale = (errors**2).sum(axis=(0, 1))
    feature_scale[is_size_bin] = feature_scale[is_size_bin].sum()

    def sum_by_case(products: np.ndarray) -> np.ndarray:
        return (products / (feature_scale + EPSILON)).sum(axis=(1, 2))

    # For each case, |e + w·c|² = before − 2w·cross + w²·square, which is least at cross / square.
    before = sum_by_case(errors**2)
    cross = sum_by_case(-errors * correction)
    square = sum_by_case(correction**2)
    cross_of_others, square_of_others = cross.sum() - cross, square.sum() - square
    case_weights = np.clip(cross_of_others / (square_of_others + EPSILON), 0, 1)
    after = before - 2 * case_weights * cross + case_weights**2 * square
    remaining_share = (after.sum().clip(0) + EPSILON) / (before.sum() + EPSILON)
    gain = 1 - np.sqrt(remaining_share)
    if gain < MIN_CONDITIONS_GAIN:
        return 0.0, np.zeros(len(case_weights)), 0.0
    weight = np.clip(cross.sum() / square.sum(), 0, 1)
    return float(weight), case_weights, float(gain)

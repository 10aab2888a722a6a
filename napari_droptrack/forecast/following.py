"""Correct a forecast, and fit its band, by what the run itself has lately done.

The base forecast comes from the other runs (cases). The `CourseModel` carries on the run's own
course. Left-out cases decide how far to go from the first to the second, at each lead time. Arrays
are (cases, lead times, features), in scaled units. The band is the prediction interval.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.models import weighing
from napari_droptrack.forecast.models.course import CourseModel, Courses, interpolate

PRIOR_WEIGHT, PRIOR_CASES = 0.5, 2  # the course's weight before any evidence, and its worth
GAINS = (0.05, 0.15)  # the course is phased in as it removes this share of the left-out error
SIZE_RATIOS = (1.5, 3)  # errors are taken as relative as the cases' ends come to differ so much
CHANGE_SHARE = 0.15  # this share of the error's variance goes with the change that is forecast
DISAGREEMENT_SIGMAS = 2.5  # the band takes in so many standard deviations among the members
FEW_CASES = 6  # With no more than these,
HIDDEN_VARIANCE = 0.17  # choosing the weights hides this share of the error's variance,
WRONGLY_UNUSED = 0.5  # and a course that is right is passed over with this chance.


def _scarcity(cases: int) -> float:
    """Return 1 for few cases. It falls quickly, as more of them make the weights surer."""
    return min(FEW_CASES / cases, 1) ** 3


class Followed(NamedTuple):
    forecasts: np.ndarray
    error_scales: np.ndarray  # how large each one's errors are, beside those of a typical case
    disagreement: np.ndarray  # the standard deviation among the course's members and the base
    weight: np.ndarray  # of the course
    doubt: np.ndarray  # the share of the left-out error that the course leaves, or 0 for a size bin

    def half_widths(self, calibrated: np.ndarray, cases: int) -> np.ndarray:
        """Return each band, from that which so many cases' errors over their scales gave.

        The less clearly the course won on those cases, the less sure are the weights.
        """
        hidden = self.doubt * HIDDEN_VARIANCE * _scarcity(cases)
        variance = (1 + hidden) * (calibrated * self.error_scales) ** 2
        return np.sqrt(variance + self.doubt * (DISAGREEMENT_SIGMAS * self.disagreement) ** 2)

    def until(self, horizon: int) -> "Followed":
        return Followed(*(part[..., :horizon, :] for part in self))


class Following:
    """The weights for one number of observed steps, from the `base` forecasts of left-out cases."""

    def __init__(self, courses: Courses, observed_steps: int, base: np.ndarray) -> None:
        training_set = courses.training_set
        self._courses = courses
        self._leads = leads = weighing.chosen_leads(base.shape[1])
        self._model = CourseModel(courses, observed_steps, observed_steps + leads)
        histories = training_set.histories(observed_steps)
        members = self._model.predict(histories, are_left_out=True)
        truth = training_set.scaled_truth[:, observed_steps + leads]
        is_size_bin = training_set.is_size_bin

        # Half-way to relative errors, so that neither the large cases nor the small decide alone.
        unit = np.sqrt(self._sizes(np.where(np.isnan(truth), base[:, leads], truth)))
        self._of_members = weighing.among_members((members - truth) / unit, is_size_bin)
        course = (self._of_members.left_out * members).sum(axis=0)
        errors, correction = (base[:, leads] - truth) / unit, (course - base[:, leads]) / unit
        weights, remaining = weighing.of_correction(
            errors, correction, is_size_bin, PRIOR_WEIGHT, PRIOR_CASES
        )
        remaining = remaining[courses.is_quantity].mean().clip(0, 1)
        is_used = np.interp(1 - np.sqrt(remaining), GAINS, (0, 1)) * courses.is_quantity
        self._doubt = remaining * courses.is_quantity
        self._weight = weights.new * is_used
        left_out = weights.left_out * is_used
        forecasts = self._corrected(base, course, left_out)

        ends = self._sizes(forecasts[:, -1])
        self._relativity = np.interp(np.log(ends.max(0) / ends.min(0)), np.log(SIZE_RATIOS), (0, 1))
        self._typical_change = self._squared_changes(histories, forecasts).mean(axis=0)
        self.left_out = self._followed(
            histories, base, forecasts, members, self._of_members.left_out, left_out
        )

    def follow(self, histories: np.ndarray, base: np.ndarray) -> Followed:
        """Correct the base forecasts of new cases, which must reach as far as the left-out ones."""
        members = self._model.predict(histories)
        shares, weight = self._of_members.new[:, None], self._weight[None]
        forecasts = self._corrected(base, (shares * members).sum(axis=0), weight)
        return self._followed(histories, base, forecasts, members, shares, weight)

    def _followed(
        self,
        histories: np.ndarray,
        base: np.ndarray,
        forecasts: np.ndarray,
        members: np.ndarray,
        shares: np.ndarray,
        weight: np.ndarray,
    ) -> Followed:
        at_leads = forecasts[:, self._leads]
        of_course = (shares * (members - at_leads) ** 2).sum(axis=0)
        of_base = (base[:, self._leads] - at_leads) ** 2
        if_used = (1 - weight) * of_base + weight * of_course
        if_unused = of_course * WRONGLY_UNUSED * _scarcity(len(self._courses.deviations))
        disagreement = np.sqrt(weight * if_used + (1 - weight) * if_unused)
        parts = self._error_scales(histories, forecasts), disagreement, weight
        scales, disagreement, weight = (
            interpolate(part, self._leads, base.shape[1]) for part in parts
        )
        return Followed(forecasts, scales, disagreement, weight, self._doubt[None])

    def _corrected(self, base: np.ndarray, course: np.ndarray, weight: np.ndarray) -> np.ndarray:
        correction = weight * (course - base[:, self._leads])
        return base + interpolate(correction, self._leads, base.shape[1])

    def _sizes(self, scaled: np.ndarray) -> np.ndarray:
        """Return the size of each positive quantity, in the scaled units around its value."""
        scaler = self._courses.training_set.scaler
        sizes = 100 * np.abs(scaler.scale(1.01 * scaler.unscale(scaled)) - scaled) + 1e-3
        return np.where(self._courses.is_positive, sizes, 1)

    def _squared_changes(self, histories: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        now = histories[:, -2:].mean(axis=1, keepdims=True)
        later = forecasts[:, self._leads]
        return ((later - now) / self._sizes(later) ** self._relativity) ** 2 + weighing.TINY

    def _error_scales(self, histories: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """Errors are larger for a large run, and smaller for one that has settled."""
        change = self._squared_changes(histories, forecasts) / self._typical_change
        variance = 1 + CHANGE_SHARE * self._courses.is_quantity * (change - 1)
        return np.sqrt(variance) * self._sizes(forecasts[:, self._leads]) ** self._relativity

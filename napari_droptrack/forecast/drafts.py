"""Forecasts of several runs from one step, and their review against those from an earlier step.

A new run and the left-out training runs (cases) pass through the same code here, so a rehearsal on
those shows what a user would have seen. Arrays are (runs, lead times, features), in scaled units.
The band is the prediction interval.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast import bands
from napari_droptrack.forecast.cross_validation import CrossValidation
from napari_droptrack.forecast.following import Followed

LOOK_BACK_SHARE = 0.1  # a run is reviewed against the forecast from one to two such shares before
REVIEW_LEVEL = 0.95
MIN_SURPRISING_STEPS = 3  # fewer values outside a band may be noise
MIN_SURPRISE = 0.01  # a smaller share of a feature's range is none
SURPRISE_WIDENING = 1.25  # the band grows by this × the miss, in half-widths,
MAX_MISS = 3  # up to so many
TURN_RATIOS = (1.3, 4)  # the range in which an earlier band, over the present one, shows a turn
TURN_CASES = 2.5  # a turn that n cases took earlier may still come, with a chance of this / n


class Draft(NamedTuple):
    """Forecasts from one number of observed steps, with what sets their bands."""

    validation: CrossValidation
    forecasts: np.ndarray
    distance_ratios: np.ndarray  # from the training cases, by run
    followed: Followed | None = None
    extra_half_widths: np.ndarray | float = 0  # for runs beyond the training cases

    @classmethod
    def of_left_out(cls, validation: CrossValidation, horizon: int) -> "Draft":
        following = validation.following
        return cls(
            validation,
            validation.forecasts[:, :horizon],
            validation.neighbours.training_distance_ratio,
            following.left_out.until(horizon) if following else None,
        )

    def band(self, level: float, whole_trajectory: bool = False) -> bands.Band:
        """Return the band, with half-widths for each run."""
        band = self.validation.band(self.forecasts.shape[1], level, whole_trajectory)
        band = band.widen(self.distance_ratios[:, None, None])
        if self.followed is None:
            return band._replace(half_width=band.half_width + self.extra_half_widths)
        half_widths = self.followed.half_widths(band.half_width, band.cases)
        # The run's own course is not drawn back to the other cases.
        extra = self.extra_half_widths * (1 - self.followed.weight)
        return band._replace(half_width=half_widths + extra)


class Review(NamedTuple):
    """What an earlier forecast of the same runs says about the present one."""

    widening: np.ndarray | float = 1  # of the band
    has_left: np.ndarray = np.zeros((1, 1), bool)  # by run and feature: is it outside that band?
    start: int = 0  # the steps that the earlier forecast had observed


def look_back_steps(length: int) -> int:
    return math.ceil(length * LOOK_BACK_SHARE)


def review(draft: Draft, observed: np.ndarray, draft_from: Callable[[int, int], Draft]) -> Review:
    """Widen the bands of runs that have left an earlier one, or that may yet take a turn.

    Args:
        draft: The present forecasts.
        observed: The runs' scaled values so far.
        draft_from: Forecasts the same runs from so many steps, for so many more.
    """
    training_set = draft.validation.training_set
    steps, horizon = observed.shape[1], draft.forecasts.shape[1]
    # The start moves in strides, so that a run that is watched needs few more cross-validations.
    stride = look_back_steps(training_set.usual_length)
    start = stride * ((steps - max(stride, MIN_SURPRISING_STEPS)) // stride)
    if not 0 < start < training_set.calibrated_length:
        return Review()
    earlier = draft_from(start, max(steps - start, horizon))
    half_widths = earlier.band(REVIEW_LEVEL).half_width
    features = training_set.features
    is_quantity = features.mask(features.quantities)

    since = slice(steps - start)
    errors = observed[:, start:] - earlier.forecasts[:, since]
    misses = _misses(errors / (half_widths[:, since] + MIN_SURPRISE))
    has_left = (misses > 1) & is_quantity
    widening = np.where(has_left, SURPRISE_WIDENING * misses.clip(max=MAX_MISS), 1)[:, None]
    if 2 * start > steps:  # From far fewer steps, a band is wide for want of evidence.
        band = draft.band(REVIEW_LEVEL)
        ratios = half_widths[:, :horizon] / (band.half_width + 1e-12)
        excess = ratios.clip(*TURN_RATIOS) ** 2 - TURN_RATIOS[0] ** 2
        widening = np.maximum(widening, np.sqrt(1 + is_quantity * excess * TURN_CASES / band.cases))
    return Review(widening, has_left, start)


def _misses(errors: np.ndarray) -> np.ndarray:
    """Judge each run's errors by the median of their later half."""
    latest = max(errors.shape[1] // 2, MIN_SURPRISING_STEPS)
    return np.abs(np.median(errors[:, -latest:], axis=1))

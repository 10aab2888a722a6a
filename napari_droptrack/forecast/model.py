"""A trained forecaster, and the forecasts that it makes.

A prefix is a case's observed steps, smoothed and scaled. The band is the prediction interval, and a
margin is the distance from a forecast to the band's further edge, as a share of the forecast.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from napari_droptrack.forecast import bands, outlook, trust, what_if
from napari_droptrack.forecast.cross_validation import CrossValidation
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.forecast.results import Ensemble, Forecast
from napari_droptrack.forecast.settings import DEFAULT_TOLERANCE, ForecastSettings
from napari_droptrack.support.devices import limited_cores
from napari_droptrack.support.errors import InputError

MIN_ENSEMBLE_MEMBERS = 5
MAX_ENSEMBLE_MEMBERS = 200
MAX_ENSEMBLE_VALUES = 20_000_000  # limits the memory of a long forecast's ensemble
MAX_BATCH_VALUES = 2_000_000  # limits the memory of the members that are rolled out at once
PERTURBATION_SIGMA = 0.04  # the standard deviation of the paper's input noise, in scaled units


@dataclass(eq=False)
class Forecaster:
    """A trained model, from `train_forecaster` or `load_forecaster`."""

    training_set: TrainingSet
    record: dict[str, Any] = field(default_factory=dict)  # notes on its training, and its cost
    weighs_conditions: bool = False  # whether to blend in `blind`, a twin without the conditions

    def __post_init__(self) -> None:
        predictor_class = PREDICTORS[self.settings.model]
        self.predictor = predictor_class(self.training_set)
        self.blind = (
            predictor_class(self.training_set.without_conditions())
            if self.weighs_conditions
            else None
        )
        self._left_out = lru_cache(4)(self._leave_out)
        self._typical_margins = lru_cache(256)(self._measure_margins)

    @property
    def settings(self) -> ForecastSettings:
        return self.training_set.settings

    @property
    def features(self) -> Features:
        return self.training_set.features

    @property
    def last_step(self) -> int:
        """The step at which forecasts end by default: that of the shortest finished run."""
        return self.training_set.usual_length - 1

    @property
    def notes(self) -> list[str]:
        """Sentences on the training cases that were set aside, resampled or unfinished."""
        return self.record.get("notes", [])

    def forecast(
        self,
        case: Case,
        observed: int | None = None,
        until: int | None = None,
        level: float = 0.95,
        whole_trajectory: bool = False,
        spread: bool = False,
    ) -> Forecast:
        """Forecast a case, with a band that was calibrated on left-out training cases.

        Args:
            case: With the training cases' features. Its times are put on their steps.
            observed: How many of those steps the forecast may see. Default: all.
            until: The last step to forecast. Default: `last_step`.
            level: The share of outcomes that the band should hold.
            whole_trajectory: Whether it should hold at all steps at once, and not at each.
            spread: Whether to add the paper's perturbed ensemble, which is no prediction interval.

        Returns:
            The forecast, in the case's units. Its `cautions` say when the band may not hold.
        """
        training_set = self.training_set
        until = training_set.checked_last_step(until)
        observed_part = self.features.observed(case, observed)  # nothing later reaches the model
        observed_values = self.features.values(observed_part)[:observed]
        conditions = self.features.condition_values(case)
        steps = len(observed_values)
        if steps > until:
            raise InputError(
                f"{case.name}: nothing to forecast, since its {steps} observed steps already "
                f"reach step {until}; observe fewer steps or forecast until a later one"
            )
        horizon = until + 1 - steps
        prefix = training_set.prepare(observed_values)[None]
        scaled_conditions = training_set.prepare_conditions(conditions)[None]
        left_out = self._left_out(steps)
        distance_ratio = left_out.neighbours.distance_ratio(prefix, scaled_conditions)[0]
        overshoot = trust.overshoot(training_set, prefix[0], distance_ratio, horizon)
        known = self.features.values_before_gap(case)
        cautions = list(trust.cautions(training_set, distance_ratio, conditions, until))
        if trust.was_in_training(
            training_set, case.name, self.features.uninterpolated_values(case)
        ):
            cautions.insert(0, trust.TRAINED_ON_CAUTION)
        return Forecast.from_scaled(
            case.name,
            training_set,
            observed_values,
            self._predict(prefix, scaled_conditions, horizon)[0],
            left_out.band(horizon, level, whole_trajectory).widened(distance_ratio, overshoot),
            truth=known[steps : until + 1],
            ensemble=self._ensemble(prefix, scaled_conditions, horizon) if spread else None,
            conditions_gain=left_out.conditions_gain,
            cautions=cautions,
            notes=[*self.features.notes(observed_part), *left_out.notes],
        )

    def outlook(self, forecast: Forecast, tolerance: float = DEFAULT_TOLERANCE) -> outlook.Outlook:
        """Say what a run will end at, and whether that is known well enough to stop it.

        Args:
            forecast: One that this model made.
            tolerance: The share of a final value by which its band may reach to either side.
        """
        typical_margins = partial(
            self._typical_margins,
            until=int(forecast.steps[-1]),
            level=forecast.level,
            whole_trajectory=forecast.band.whole_trajectory,
        )
        return outlook.assess(forecast, tolerance, typical_margins)

    def what_if(
        self,
        conditions: Mapping[str, Mapping[str, float]],
        until: int | None = None,
        level: float = 0.95,
    ) -> what_if.WhatIf:
        """Forecast runs that were never started, and rank them by how much each would teach.

        Args:
            conditions: By the name of each run, as in `{"fast": {"speed": 1.3}}`. The model must
                have been trained with these conditions.
            until, level: As for `forecast`.
        """
        until = self.training_set.checked_last_step(until)
        return what_if.explore(self.training_set, conditions, until, level)

    def forecast_training_cases(self, observed: int, horizon: int) -> np.ndarray:
        """Forecast the cases that the model trained on. This shows its fit, not its accuracy."""
        training_set = self.training_set
        prefixes = training_set.prefixes(observed)
        scaled = self._predict(prefixes, training_set.prepared_conditions, horizon)
        return training_set.to_valid_values(scaled, training_set.scaler.unscale(prefixes))

    def _predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        with limited_cores(1):
            values = self.predictor.predict(prefixes, conditions, horizon)
            if self.blind is None:
                return values
            blind = self.blind.predict(prefixes, conditions[:, :0], horizon)
        weight = self._left_out(prefixes.shape[1]).conditions_weight
        return blind + weight * (values - blind)

    def _leave_out(self, observed: int) -> CrossValidation:
        """Cross-validate forecasts of the training cases from this many observed steps."""
        end = self.training_set.calibrated_length
        if observed >= end:  # no errors are known from here, so borrow those of an earlier start
            observed = end // 2
        with limited_cores(1):
            blind = None if self.blind is None else self.blind.left_out(observed)
            return CrossValidation.of(
                self.training_set, observed, self.predictor.left_out(observed), blind
            )

    def _measure_margins(
        self, observed: int, until: int, level: float, whole_trajectory: bool
    ) -> np.ndarray:
        """Return each feature's median relative margin at the last step, over left-out cases."""
        left_out = self._leave_out(observed)
        horizon = until + 1 - observed
        half_width = left_out.band(horizon, level, whole_trajectory).half_width[-1]
        half_widths = (
            half_width * bands.widening(left_out.neighbours.training_distance_ratio)[:, None]
        )
        final = left_out.forecasts[:, :horizon][:, -1]
        unscale = self.training_set.scaler.unscale
        lower, upper = unscale(final - half_widths), unscale(final + half_widths)
        return np.median(outlook.relative_margins(lower, unscale(final), upper), axis=0)

    def _ensemble(self, prefix: np.ndarray, conditions: np.ndarray, horizon: int) -> Ensemble:
        """Forecast from noisy copies of the observed steps, as the paper does."""
        _, observed, features = prefix.shape
        member_size = (observed + horizon) * features
        count = np.clip(
            MAX_ENSEMBLE_VALUES // member_size, MIN_ENSEMBLE_MEMBERS, MAX_ENSEMBLE_MEMBERS
        )
        noise = np.random.default_rng(0).normal(0, PERTURBATION_SIGMA, (count, observed, features))
        inputs = prefix + noise
        batch_count = min(count, count * member_size // MAX_BATCH_VALUES + 1)
        members = [
            self._predict(batch, conditions.repeat(len(batch), axis=0), horizon)
            for batch in np.array_split(inputs, batch_count)
        ]
        unscale = self.training_set.scaler.unscale
        return Ensemble(unscale(inputs), unscale(np.concatenate(members)))

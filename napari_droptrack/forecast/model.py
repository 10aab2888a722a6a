"""A trained forecaster, which predicts the rest of a simulation run (a case) from its first steps.

Those steps are the case's history. Inside this file, `histories` are (cases, steps, features) and
`conditions` (fixed inputs, such as a stirring speed) are (cases, conditions), both scaled. The band
is the prediction interval. "The paper" is the mixer paper that docs/methods.md cites.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from napari_droptrack.forecast import bands, outlook, trust, what_if
from napari_droptrack.forecast.conservation import Laws
from napari_droptrack.forecast.cross_validation import CrossValidation
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.following import Followed
from napari_droptrack.forecast.models.blend import Blend
from napari_droptrack.forecast.models.course import Courses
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
    weighs_conditions: bool = False  # whether to blend in a second predictor without conditions
    follows_the_run: bool = False  # true of a default model, unless its file is of format 1 or 2

    def __post_init__(self) -> None:
        predictor_class = PREDICTORS[self.settings.model]
        if self.settings.model == "default" and not self.follows_the_run:
            predictor_class = Blend
        self.predictor = predictor_class(self.training_set)
        self.predictors = [self.predictor]
        if self.weighs_conditions:
            self.predictors.append(predictor_class(self.training_set.without_conditions()))
        self._cached_cross_validation = lru_cache(6)(self._cross_validate)
        self._cached_typical_margins = lru_cache(256)(self._typical_margins)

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
            until: The last step to forecast. Default: `last_step`, or later for a longer run.
            level: The share of outcomes that the band should hold.
            whole_trajectory: Whether it should hold at all steps at once, and not at each.
            spread: Whether to add the paper's perturbed ensemble, which is no prediction interval.

        Returns:
            The forecast, in the case's units. Its `cautions` say when the band may not hold.
        """
        training_set = self.training_set
        features = self.features
        observed_part = features.keep_first_steps(case, observed)  # nothing later reaches the model
        history = features.values(observed_part)[:observed]
        conditions = features.condition_values(case.name, case.conditions)
        observed_steps = len(history)
        until = training_set.resolve_last_step(until, observed_steps)
        if observed_steps > until:
            raise InputError(
                f"{case.name}: nothing to forecast, since its {observed_steps} observed steps "
                f"already reach step {until}; observe fewer steps or forecast until a later one"
            )
        horizon = until + 1 - observed_steps

        # The models take several cases at once, so this one becomes a batch of one.
        scaled_conditions = training_set.scale_conditions(conditions)[None]
        batch = training_set.smooth_and_scale(history)[None], scaled_conditions
        scaled_forecast, band, distance_ratio = self._with_band(
            *batch, horizon, level, whole_trajectory
        )
        validation = self._cached_cross_validation(observed_steps)
        truth = features.values_before_gap(case)[observed_steps : until + 1]
        cautions = list(trust.cautions(training_set, distance_ratio, conditions, until))
        if self.follows_the_run:
            surprise = self._surprise(history, scaled_conditions)
            band = band._replace(half_width=band.half_width * surprise.widening)
            cautions += surprise.cautions
        if trust.was_in_training(training_set, case):
            cautions.insert(0, trust.TRAINED_ON_CAUTION)
        return Forecast.from_scaled(
            case.name,
            training_set,
            history,
            scaled_forecast,
            band,
            self._laws,
            truth=truth,
            ensemble=self._perturbed_ensemble(*batch, horizon) if spread else None,
            conditions_gain=validation.conditions_gain,
            own_course_share=validation.following.share if validation.following else 0,
            cautions=cautions,
            notes=[*features.notes(observed_part), *validation.notes],
        )

    def outlook(self, forecast: Forecast, tolerance: float = DEFAULT_TOLERANCE) -> outlook.Outlook:
        """Say what a run will end at, and whether that is known well enough to stop it.

        Args:
            forecast: One that this model made.
            tolerance: The share of a final value by which its band may reach to either side.
        """
        typical_margins = partial(
            self._cached_typical_margins,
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
        until = self.training_set.resolve_last_step(until)
        return what_if.forecast_and_rank(self.training_set, conditions, until, level, self._laws)

    def forecast_training_cases(self, observed_steps: int, horizon: int) -> np.ndarray:
        """Forecast the cases that the model trained on. This shows its fit, not its accuracy."""
        training_set = self.training_set
        histories = training_set.histories(observed_steps)
        scaled = self._predict(histories, training_set.scaled_conditions, horizon)
        return training_set.unscale_and_clip(scaled, training_set.scaler.unscale(histories))

    def _with_band(
        self,
        histories: np.ndarray,
        conditions: np.ndarray,
        horizon: int,
        level: float,
        whole_trajectory: bool,
    ) -> tuple[np.ndarray, bands.Band, float]:
        """Return the scaled forecast of a batch of one case, its band, and its distance ratio."""
        validation = self._cached_cross_validation(histories.shape[1])
        (distance_ratio,) = validation.neighbours.distance_ratio(histories, conditions)
        band = validation.band(horizon, level, whole_trajectory).widen(distance_ratio)
        extra = trust.extra_half_width(self.training_set, histories[0], distance_ratio, horizon)
        followed = self._followed(histories, conditions, horizon)
        if followed is None:
            (forecast,) = self._from_other_cases(histories, conditions, horizon)
        else:
            (forecast,) = followed.forecasts
            band = band._replace(half_width=followed.half_widths(band.half_width, band.cases)[0])
            extra = extra * (1 - followed.weight[0])  # The course is not drawn back to the others.
        return forecast, band._replace(half_width=band.half_width + extra), distance_ratio

    def _surprise(self, history: np.ndarray, conditions: np.ndarray) -> trust.Surprise:
        """Hold a run's latest values against the band that was forecast for them."""
        training_set = self.training_set
        start = trust.earlier_start(len(history), training_set.usual_length)
        if not 0 < start < training_set.calibrated_length:
            return trust.Surprise()
        earlier = training_set.smooth_and_scale(history[:start])[None]
        forecast, band, _ = self._with_band(
            earlier, conditions, len(history) - start, trust.SURPRISE_LEVEL, whole_trajectory=False
        )
        errors = training_set.scaler.scale(history[start:]) - forecast
        return trust.surprise(self.features, errors, band.half_width, start)

    def _followed(
        self, histories: np.ndarray, conditions: np.ndarray, horizon: int
    ) -> Followed | None:
        """Return the forecasts as corrected by each case's own course, if this model does that."""
        if not self.follows_the_run:
            return None
        validation = self._cached_cross_validation(histories.shape[1])
        if validation.following is None:
            return None
        leads = max(horizon, validation.forecasts.shape[1])
        base = self._from_other_cases(histories, conditions, leads)
        followed = validation.following.follow(histories, base)
        return Followed(*(part[..., :horizon, :] for part in followed))

    def _predict(self, histories: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        """Return scaled forecasts, as (cases, horizon, features)."""
        followed = self._followed(histories, conditions, horizon)
        return (
            followed.forecasts
            if followed
            else self._from_other_cases(histories, conditions, horizon)
        )

    def _from_other_cases(
        self, histories: np.ndarray, conditions: np.ndarray, horizon: int
    ) -> np.ndarray:
        with limited_cores(1):
            forecasts = self.predictor.predict(histories, conditions, horizon)
            if not self.weighs_conditions:
                return forecasts
            _, without_conditions = self.predictors
            no_conditions = np.empty((len(histories), 0))
            base = without_conditions.predict(histories, no_conditions, horizon)
        weight = self._cached_cross_validation(histories.shape[1]).conditions_weight
        return base + weight * (forecasts - base)

    def _cross_validate(self, observed_steps: int) -> CrossValidation:
        """Cross-validate forecasts of the training cases from this many observed steps."""
        end = self.training_set.calibrated_length
        courses = self._courses if observed_steps < end else None
        if observed_steps >= end:  # no errors are known from here, so use those of an earlier start
            observed_steps = end // 2
        with limited_cores(1):
            forecasts = [predictor.left_out(observed_steps) for predictor in self.predictors]
            without_conditions = forecasts[1] if self.weighs_conditions else None
            return CrossValidation.from_forecasts(
                self.training_set, observed_steps, forecasts[0], without_conditions, courses
            )

    @cached_property
    def _laws(self) -> Laws | None:
        return Laws.of(self.training_set) if self.follows_the_run else None

    @cached_property
    def _courses(self) -> Courses | None:
        has_quantities = not self.training_set.is_size_bin.all()
        return Courses(self.training_set) if self.follows_the_run and has_quantities else None

    def _typical_margins(
        self, observed_steps: int, until: int, level: float, whole_trajectory: bool
    ) -> np.ndarray:
        """Return how far each feature's band reaches at the last step, as a share of its value.

        It is the median over the training cases, each forecast as if it were new.
        """
        validation = self._cross_validate(observed_steps)
        horizon = until + 1 - observed_steps
        final_half_width = validation.band(horizon, level, whole_trajectory).half_width[-1]
        widening = bands.widening_factor(validation.neighbours.training_distance_ratio)
        half_widths = final_half_width * widening[:, None]  # (cases, features)
        last_lead = min(horizon, validation.forecasts.shape[1]) - 1
        final = validation.forecasts[:, last_lead]
        if validation.following:
            at_end = Followed(*(part[:, last_lead] for part in validation.following.left_out))
            half_widths = at_end.half_widths(half_widths, len(final))
        unscale = self.training_set.scaler.unscale
        lower, upper = unscale(final - half_widths), unscale(final + half_widths)
        return np.median(outlook.relative_margins(lower, unscale(final), upper), axis=0)

    def _perturbed_ensemble(
        self, histories: np.ndarray, conditions: np.ndarray, horizon: int
    ) -> Ensemble:
        """Forecast a batch of one case from noisy copies of its history, as the paper does."""
        _, steps, features = histories.shape
        member_size = (steps + horizon) * features
        count = np.clip(
            MAX_ENSEMBLE_VALUES // member_size, MIN_ENSEMBLE_MEMBERS, MAX_ENSEMBLE_MEMBERS
        )
        noise = np.random.default_rng(0).normal(0, PERTURBATION_SIGMA, (count, steps, features))
        inputs = histories + noise
        batch_count = min(count, count * member_size // MAX_BATCH_VALUES + 1)
        members = [
            self._predict(batch, conditions.repeat(len(batch), axis=0), horizon)
            for batch in np.array_split(inputs, batch_count)
        ]
        unscale = self.training_set.scaler.unscale
        return Ensemble(unscale(inputs), unscale(np.concatenate(members)))

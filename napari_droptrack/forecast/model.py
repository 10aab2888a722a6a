"""A trained forecaster, and the forecasts that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from napari_droptrack.forecast import bands, outlook, trust, what_if
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.left_out import LeftOut
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.forecast.results import Ensemble, Forecast
from napari_droptrack.forecast.settings import TOLERANCE, ForecastSettings
from napari_droptrack.support.devices import limited_cores
from napari_droptrack.support.errors import InputError

MEMBERS = 200
MEMBER_VALUES = 20_000_000  # that all the members together may hold,
BATCH_VALUES = 2_000_000  # and those that are rolled out at once
PERTURBATION = 0.04


@dataclass(eq=False)
class Forecaster:
    """From `train_forecaster` or `load_forecaster`. It knows only what its training cases show."""

    library: Library
    record: dict[str, Any] = field(default_factory=dict)  # of its training
    weighs_conditions: bool = False  # against a twin that is blind to them

    def __post_init__(self) -> None:
        kind = PREDICTORS[self.settings.model]
        self.predictor = kind(self.library)
        self.blind = kind(self.library.without_conditions()) if self.weighs_conditions else None
        self._left_out = lru_cache(4)(self._leave_out)
        self._typical_margins = lru_cache(256)(self._measure_margins)

    @property
    def settings(self) -> ForecastSettings:
        return self.library.settings

    @property
    def features(self) -> Features:
        return self.library.features

    @property
    def last_step(self) -> int:
        """Where forecasts end by default: with the shortest finished training case."""
        return self.library.usual_length - 1

    @property
    def notes(self) -> list[str]:
        """On the training cases that were set aside, resampled or unfinished."""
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
        library = self.library
        until = library.checked_horizon(until)
        head = self.features.observed(case, observed)  # nothing later reaches the model
        seen = self.features.values(head)[:observed]
        conditions = self.features.condition_values(case)
        if len(seen) > until:
            raise InputError(
                f"{case.name}: nothing to forecast, since its {len(seen)} observed steps already "
                f"reach step {until}; observe fewer steps or forecast until a later one"
            )
        horizon = until + 1 - len(seen)
        prefix = library.prepare(seen)[None]
        setting = library.prepare_conditions(conditions)[None]
        left_out = self._left_out(len(seen))
        strangeness = left_out.neighbours.strangeness(prefix, setting)[0]
        overshoot = trust.overshoot(library, prefix[0], strangeness, horizon)
        known = self.features.known(case)
        cautions = list(trust.cautions(library, strangeness, conditions, until))
        if trust.was_in_training(library, case.name, self.features.written(case)):
            cautions.insert(0, trust.REMEMBERED)
        return Forecast.around(
            case.name,
            library,
            seen,
            self._predict(prefix, setting, horizon)[0],
            left_out.band(horizon, level, whole_trajectory).widened(strangeness, overshoot),
            truth=known[len(seen) : until + 1],
            ensemble=self._ensemble(prefix, setting, horizon) if spread else None,
            conditions_gain=left_out.gain,
            cautions=cautions,
            notes=[*self.features.notes(head), *left_out.notes],
        )

    def outlook(self, forecast: Forecast, tolerance: float = TOLERANCE) -> outlook.Outlook:
        """What a run will end at, and whether that is known well enough to stop it.

        Args:
            forecast: One that this model made.
            tolerance: The share of a final value by which its band may reach to either side.
        """
        options = int(forecast.steps[-1]), forecast.level, forecast.band.whole_trajectory
        return outlook.assess(forecast, tolerance, lambda n: self._typical_margins(n, *options))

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
        return what_if.explore(self.library, conditions, self.library.checked_horizon(until), level)

    def recalled(self, observed: int, horizon: int) -> np.ndarray:
        """Its own training cases as it forecasts them. That shows its fit, not its accuracy."""
        library = self.library
        prefixes = library.prefixes(observed)
        scaled = self._predict(prefixes, library.prepare_conditions(library.conditions), horizon)
        return library.physical(scaled, library.scaler.unscale(prefixes))

    def _predict(self, prefixes: np.ndarray, conditions: np.ndarray, horizon: int) -> np.ndarray:
        with limited_cores(1):
            values = self.predictor.predict(prefixes, conditions, horizon)
            if self.blind is None:
                return values
            blind = self.blind.predict(prefixes, conditions[:, :0], horizon)
        return blind + self._left_out(prefixes.shape[1]).weight * (values - blind)

    def _leave_out(self, observed: int) -> LeftOut:
        end = self.library.calibrated_length
        if observed >= end:  # no errors are known from here, so borrow those of an earlier start
            observed = end // 2
        with limited_cores(1):
            blind = None if self.blind is None else self.blind.left_out(observed)
            return LeftOut.of(self.library, observed, self.predictor.left_out(observed), blind)

    def _measure_margins(self, observed: int, until: int, level: float, whole: bool) -> np.ndarray:
        """How far the last step's band reaches on a typical left-out case, as a share."""
        left_out = self._leave_out(observed)
        half_width = left_out.band(until + 1 - observed, level, whole).half_width[-1]
        half_widths = half_width * bands.widening(left_out.neighbours.own)[:, None]
        final = left_out.forecasts[:, : until + 1 - observed][:, -1]
        lower, values, upper = (
            self.library.scaler.unscale(final + side * half_widths) for side in (-1, 0, 1)
        )
        return np.median(outlook.margins(lower, values, upper), axis=0)

    def _ensemble(self, prefix: np.ndarray, setting: np.ndarray, horizon: int) -> Ensemble:
        _, observed, features = prefix.shape
        size = (observed + horizon) * features
        count = np.clip(MEMBER_VALUES // size, 5, MEMBERS)
        noise = np.random.default_rng(0).normal(0, PERTURBATION, (count, observed, features))
        inputs = prefix + noise
        batches = np.array_split(inputs, min(count, count * size // BATCH_VALUES + 1))
        members = [self._predict(own, setting.repeat(len(own), 0), horizon) for own in batches]
        return Ensemble(*map(self.library.scaler.unscale, (inputs, np.concatenate(members))))

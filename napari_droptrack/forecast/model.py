"""A trained forecaster, and the forecasts that it makes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import psutil

from napari_droptrack.forecast import bands, trust
from napari_droptrack.forecast.data.cases import FEWEST_CASES, Case
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Work

MEMBERS = 200
PERTURBATION = 0.04
FEWEST_STEPS = 5
LONGEST_FORECAST = 100_000


@dataclass(eq=False)
class Forecaster:
    """From `train_forecaster` or `load_forecaster`. It knows only what its training cases show."""

    library: Library
    record: dict[str, Any] = field(default_factory=dict)  # of its training

    def __post_init__(self) -> None:
        self.predictor = PREDICTORS[self.settings.model](self.library)

    @property
    def settings(self) -> ForecastSettings:
        return self.library.settings

    @property
    def features(self) -> Features:
        return self.library.features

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
            case: With the training cases' features, start and time step.
            observed: How many of its steps the forecast may see. Default: all.
            until: The last step to forecast. Default: the last of the shortest training case.
            level: The share of outcomes that the band should hold.
            whole_trajectory: Whether it should hold at all steps at once, and not at each.
            spread: Whether to add the paper's perturbed ensemble, which is no prediction interval.

        Returns:
            The forecast, in the case's units. Its `cautions` say when the band may not hold.
        """
        observed = len(case) if observed is None else observed
        until = int(self.library.lengths.min()) - 1 if until is None else until
        seen = self.features.values(case.head(observed))  # nothing later reaches the model
        conditions = self.features.condition_values(case)
        if observed > until:
            raise InputError(
                f"{case.name}: nothing to forecast, since its {observed} observed steps already "
                f"reach step {until}; observe fewer steps or forecast until a later one"
            )
        if until >= LONGEST_FORECAST:
            raise InputError(f"a forecast can reach step {LONGEST_FORECAST - 1:,} at most")
        horizon = until + 1 - observed
        library = self.library
        prefix = library.prepare(seen)[None]
        setting = library.prepare_conditions(conditions)[None]

        def physical(scaled: np.ndarray, bound: bool = False) -> np.ndarray:
            return self.features.physical(library.scaler.unscale(scaled), seen, bound)

        values = physical(self.predictor.predict(prefix, setting, horizon)[0])
        band = self._calibrate(observed, horizon, level, whole_trajectory)
        centre = library.scaler.scale(values)
        half_width = band.half_width
        members = None
        if spread:
            noise = np.random.default_rng(0).normal(0, PERTURBATION, (MEMBERS, *seen.shape))
            perturbed = self.predictor.predict(prefix + noise, setting.repeat(MEMBERS, 0), horizon)
            members = library.scaler.unscale(perturbed)
        return Forecast(
            case=case.name,
            features=self.features,
            observed=seen,
            values=values,
            lower=np.minimum(physical(centre - half_width, bound=True), values),
            upper=np.maximum(physical(centre + half_width, bound=True), values),
            truth=self.features.values(case)[observed : until + 1],
            level=level,
            whole_trajectory=whole_trajectory,
            coverage=band.coverage,
            calibration_cases=band.cases,
            members=members,
            cautions=list(trust.cautions(library, case.name, seen, conditions, until)),
        )

    def _calibrate(
        self, observed: int, horizon: int, level: float, whole_trajectory: bool
    ) -> bands.Band:
        library = self.library
        end = trust.calibrated_length(self.library)
        if observed >= end:  # no errors are known from here, so borrow those of an earlier start
            observed = end - min(horizon, end // 2)
        forecasts = library.scaler.unscale(self.predictor.left_out(observed)[:, : end - observed])
        seen = library.scaler.unscale(library.prefixes(observed))
        forecasts = library.scaler.scale(self.features.physical(forecasts, seen))
        errors = forecasts - library.truth[:, observed:end]
        return bands.calibrate(errors, library.shares, horizon, level, whole_trajectory)


def prepare(cases: Sequence[Case], settings: ForecastSettings) -> Library:
    """Check that the cases can train a model, and fill in the settings that depend on them."""
    if len(cases) < FEWEST_CASES:
        raise InputError(
            f"training needs at least {FEWEST_CASES} cases, so that some can be left out to "
            f"calibrate the band; got {len(cases)}"
        )
    shortest = min(cases, key=len)

    def share(part: float) -> int:
        steps = part * len(shortest)
        return min(50, 5 * round(steps / 5) if steps > 10 else max(1, int(steps)))

    observed = settings.observed or share(0.4)
    block = settings.block or max(1, min(share(0.3), len(shortest) - observed))
    needed = max(
        FEWEST_STEPS, observed + (block if PREDICTORS[settings.model].predicts_blocks else 1)
    )
    if len(shortest) < needed:
        raise InputError(
            f"{shortest.name} has {len(shortest)} steps, but training with {observed} observed "
            f"steps needs {needed}"
        )
    features = Features.of(cases, settings)
    values = [features.values(case) for case in cases]
    conditions = np.array([features.condition_values(case) for case in cases])
    _refuse_repeats(cases, values)
    settings = replace(settings, observed=observed, block=block)
    return Library([case.name for case in cases], values, conditions, features, settings)


def _refuse_repeats(cases: Sequence[Case], values: Sequence[np.ndarray]) -> None:
    names = pd.Series([case.name for case in cases])
    for _, same in names.groupby([np.array([hash(v.tobytes()) for v in values]), names]):
        if len(same) > 1:
            raise InputError(f"{same.iloc[0]} is given twice, which would make the band too narrow")


def training_forecaster(
    cases: Sequence[Case], validation: Sequence[Case] = (), settings: ForecastSettings | None = None
) -> Work[Forecaster]:
    """Train and calibrate. Without validation cases, every fifth case stops a paper network."""
    everything = [*cases, *validation]
    model = Forecaster(prepare(everything, settings or ForecastSettings()))
    start = time.perf_counter()
    memory = 0
    process = psutil.Process()
    for progress in model.predictor.fit(np.arange(len(everything)) >= len(cases)):
        memory = max(memory, process.memory_info().rss)
        yield progress
    model.record = {
        "validation_cases": len(validation),
        "training_seconds": round(time.perf_counter() - start, 2),
        "peak_memory_mb": round(memory / 1e6),
    }
    return model

"""Forecasts from operating conditions alone, for runs that were never started."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.forecast import trust, wording
from napari_droptrack.forecast.cross_validation import CrossValidation
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.forecast.data.training_set import TrainingSet, folds, truncate_or_repeat_last
from napari_droptrack.forecast.models.from_conditions import ConditionsModel
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError

MAX_RUNS = 1000
CALIBRATION_FOLDS = 10


@dataclass(frozen=True, eq=False)
class WhatIf:
    """The result of `Forecaster.what_if`, with the most informative run first."""

    forecasts: list[Forecast]
    ranking: pd.DataFrame  # the rows of ranking.csv
    notes: list[str]  # on how much the conditions reduce the error, and on any that are unused

    @property
    def heading(self) -> str:
        first = self.forecasts[0]
        end = wording.moment(first.features, first.steps[-1])
        return f"At {end}, with the {first.band_name}. The first run would teach the most:"

    @property
    def readable(self) -> pd.DataFrame:
        """Each run's information gain and its first few final values, as a table of text."""
        features = self.forecasts[0].features
        table = self.ranking[["case"]].set_axis(["Run"], axis=1)
        table["Teaches"] = self.ranking.information_bits.map("{:.1f} bits".format)
        for name in features.quantities[:3]:
            table[wording.name(features, name)] = [
                _final_value(forecast, name) for forecast in self.forecasts
            ]
        return table


def _final_value(forecast: Forecast, feature: str) -> str:
    last = -1, forecast.features.names.index(feature)
    unit = forecast.features.unit(feature)
    final = wording.estimate(
        forecast.values[last], forecast.lower[last], forecast.upper[last], unit
    )
    return f"{final.value} ({final.lower} to {final.upper}) {final.unit}".strip()


def explore(
    training_set: TrainingSet, runs: Mapping[str, Mapping[str, float]], until: int, level: float
) -> WhatIf:
    """Forecast each run from its conditions, and rank the runs by their information gain."""
    features = training_set.features
    if not features.conditions:
        raise InputError("this model was trained without operating conditions; train it with them")
    if not 0 < len(runs) <= MAX_RUNS:
        raise InputError(f"give from 1 to {MAX_RUNS:,} sets of conditions, not {len(runs):,}")
    cases = [Case(name, pd.DataFrame(index=[0]), conditions=run) for name, run in runs.items()]
    conditions = np.array([features.condition_values(case) for case in cases])
    scaled_conditions = training_set.prepare_conditions(conditions)
    left_out = _leave_out(training_set)
    model = ConditionsModel(training_set, np.ones(len(training_set.cases), bool))
    deviations = model.predict(scaled_conditions) - model.mean_case
    values = model.mean_case + left_out.conditions_weight * deviations
    band = left_out.band(until + 1, level, whole_trajectory=False)
    no_steps = np.empty((0, len(features.names)))
    distance_ratio = left_out.neighbours.distance_ratio(no_steps[None], scaled_conditions)
    order, bits = model.rank_by_information(scaled_conditions)
    forecasts = [
        Forecast.from_scaled(
            cases[index].name,
            training_set,
            no_steps,
            truncate_or_repeat_last(values[index], until + 1),
            band.widened(distance_ratio[index]),
            truth=no_steps,
            conditions_gain=left_out.conditions_gain,
            cautions=list(
                trust.cautions(training_set, distance_ratio[index], conditions[index], until)
            ),
            notes=[],
        )
        for index in order
    ]
    names = [forecast.case for forecast in forecasts]
    ranks = pd.DataFrame(
        {"rank": np.arange(len(order)) + 1, "case": names, "information_bits": bits}
    )
    given = pd.DataFrame(conditions[order], columns=list(features.conditions))
    known = {name_key(name) for name in features.conditions}
    mentioned = dict.fromkeys(name for run in runs.values() for name in run)
    notes = [
        f"{name} has no effect here, as the model was trained without it"
        for name in mentioned
        if name_key(name) not in known
    ]
    return WhatIf(forecasts, pd.concat([ranks, given], axis=1), left_out.notes + notes)


def _leave_out(training_set: TrainingSet) -> CrossValidation:
    """Cross-validate the regression from conditions, and weigh it against the mean case."""
    forecasts = np.empty(training_set.truth.shape)
    mean_cases = np.empty(training_set.truth.shape)
    for fold in folds(len(training_set.cases), CALIBRATION_FOLDS):
        model = ConditionsModel(training_set, ~fold)
        forecasts[fold] = model.predict(training_set.prepared_conditions[fold])
        mean_cases[fold] = model.mean_case
    return CrossValidation.of(training_set, 0, forecasts, blind=mean_cases)

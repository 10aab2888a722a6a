"""Forecasts from operating conditions alone, for runs that were never started."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_droptrack.forecast import trust, wording
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.data.features import name_key
from napari_droptrack.forecast.data.library import Library, to_length
from napari_droptrack.forecast.left_out import LeftOut
from napari_droptrack.forecast.models.from_conditions import ConditionsModel
from napari_droptrack.forecast.models.predictor import folds
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.support.errors import InputError

MOST_RUNS = 1000
FOLDS = 10


@dataclass(frozen=True, eq=False)
class WhatIf:
    """From `Forecaster.what_if`. The run that would teach the most comes first in both."""

    forecasts: list[Forecast]
    ranking: pd.DataFrame  # the rows of ranking.csv
    notes: list[str]  # on what the conditions gain

    @property
    def heading(self) -> str:
        first = self.forecasts[0]
        end = wording.moment(first.features, first.steps[-1])
        return f"At {end}, with the {first.band_name}. The first run would teach the most:"

    @property
    def readable(self) -> pd.DataFrame:
        """Each run's lesson and its first few final values, as text."""
        features = self.forecasts[0].features
        table = self.ranking[["case"]].set_axis(["Run"], axis=1)
        table["Teaches"] = self.ranking.information_bits.map("{:.1f} bits".format)
        for name in features.quantities[:3]:
            table[wording.name(features, name)] = [_end(made, name) for made in self.forecasts]
        return table


def _end(made: Forecast, feature: str) -> str:
    column = made.features.names.index(feature)
    value, lower, upper = (own[-1, column] for own in (made.values, made.lower, made.upper))
    (value, lower, upper), unit = wording.estimate(value, lower, upper, made.features.unit(feature))
    return f"{value} ({lower} to {upper}) {unit}".strip()


def explore(
    library: Library, runs: Mapping[str, Mapping[str, float]], until: int, level: float
) -> WhatIf:
    features = library.features
    if not features.conditions:
        raise InputError("this model was trained without operating conditions; train it with them")
    if not 0 < len(runs) <= MOST_RUNS:
        raise InputError(f"give from 1 to {MOST_RUNS:,} sets of conditions, not {len(runs):,}")
    cases = [Case(name, pd.DataFrame(index=[0]), conditions=own) for name, own in runs.items()]
    conditions = np.array([features.condition_values(case) for case in cases])
    settings = library.prepare_conditions(conditions)
    left_out = _leave_out(library)
    model = ConditionsModel(library, np.ones(len(library.cases), bool))
    values = model.mean_case + left_out.weight * (model.predict(settings) - model.mean_case)
    band = left_out.band(until + 1, level, whole_trajectory=False)
    nothing = np.empty((0, len(features.names)))
    strangeness = left_out.neighbours.strangeness(nothing[None], settings)
    order, bits = model.lessons(settings)
    forecasts = [
        Forecast.around(
            cases[index].name,
            library,
            nothing,
            to_length(values[index], until + 1),
            band.widened(strangeness[index]),
            truth=nothing,
            conditions_gain=left_out.gain,
            cautions=list(trust.cautions(library, strangeness[index], conditions[index], until)),
            notes=[],
        )
        for index in order
    ]
    ranks = {"rank": np.arange(len(order)) + 1, "case": [made.case for made in forecasts]}
    given = pd.DataFrame(conditions[order], columns=list(features.conditions))
    ranking = pd.concat([pd.DataFrame(ranks | {"information_bits": bits}), given], axis=1)
    known = set(map(name_key, features.conditions))
    unknown = dict.fromkeys(n for own in runs.values() for n in own if name_key(n) not in known)
    notes = [f"{name} has no effect here, as the model was trained without it" for name in unknown]
    return WhatIf(forecasts, ranking, left_out.notes + notes)


def _leave_out(library: Library) -> LeftOut:
    conditions = library.prepare_conditions(library.conditions)
    forecasts, blind = np.empty((2, *library.truth.shape))
    for out in folds(len(conditions), FOLDS):
        model = ConditionsModel(library, ~out)
        forecasts[out] = model.predict(conditions[out])
        blind[out] = model.mean_case
    return LeftOut.of(library, 0, forecasts, blind)

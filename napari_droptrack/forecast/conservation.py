"""Make forecasts conserve what the training runs (cases) conserve, such as the drops' volume.

A law is a product of powers of the quantities that stays the same through every case, as d32 × IA
does. Laws are found from the data alone, as the directions in which the logarithms do not vary.
"""

from typing import NamedTuple

import numpy as np

from napari_droptrack.forecast.data.training_set import TrainingSet

MAX_DRIFT = 0.03  # a law's logarithm has at most this standard deviation within a run,
MAX_DRIFT_SHARE = 0.1  # and at most this share of that of its quantities
MIN_CHANGE = 0.02  # a quantity whose logarithm varies less is constant by itself
MAX_QUANTITIES = 12  # among more, a few smooth runs would obey many laws by chance
RECENT_STEPS = 5  # a run's own constant is its mean over so many of its last steps
MIN_LOGGED_SHARE = 0.5  # of the steps, a quantity must be above zero at this share


class Laws(NamedTuple):
    """The laws of one training set."""

    columns: np.ndarray  # the features that take part
    powers: np.ndarray  # (laws, columns), orthonormal
    constants: np.ndarray  # (cases, laws): the logarithm of each product in each case

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Laws":
        pooled = np.concatenate(training_set.cases)
        is_logged = (pooled.min(axis=0) >= 0) & ((pooled > 0).mean(axis=0) > MIN_LOGGED_SHARE)
        columns = np.flatnonzero(is_logged & ~training_set.is_size_bin)
        logs = [_logs(case[:, columns]) for case in training_set.cases]
        none = cls(columns[:0], np.empty((0, 0)), np.empty((len(logs), 0)))
        if not 1 < len(columns) <= MAX_QUANTITIES or min(map(len, logs)) < 2 * len(columns):
            return none
        changes = np.concatenate([case - case.mean(axis=0) for case in logs])
        varies = changes.std(axis=0) > MIN_CHANGE
        if varies.sum() < 2:
            return none
        variances, vectors = np.linalg.eigh(np.cov(changes[:, varies].T))
        usual = np.linalg.norm(vectors.T * changes[:, varies].std(axis=0), axis=1)
        powers = vectors.T[variances < np.minimum(MAX_DRIFT, MAX_DRIFT_SHARE * usual) ** 2]
        constants = np.array([powers @ case[:, varies].mean(axis=0) for case in logs])
        return cls(columns[varies], powers, constants)

    def constants_for(self, history: np.ndarray, forecast: np.ndarray) -> np.ndarray:
        """Return a run's constants: those of its last steps, or else those that all cases share.

        Where the cases differ in one, it is that of the forecast's first steps.
        """
        observed = _logs(history[-RECENT_STEPS:, self.columns])
        if len(observed):
            return self.powers @ observed.mean(axis=0)
        first = _logs(forecast[:, self.columns])[:RECENT_STEPS]
        shared = np.median(self.constants, axis=0)
        own = self.powers @ first.mean(axis=0) if len(first) else shared
        return np.where(self.constants.std(axis=0) < MAX_DRIFT, shared, own)

    def obeyed(self, values: np.ndarray, history: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        """Return the nearest (steps, features) that obey the laws (forecast reconciliation).

        Each value moves by the square of its `doubt`, such as the width of its band.
        """
        rows = np.flatnonzero((values[:, self.columns] > 0).all(axis=1))
        if len(self.powers) == 0 or len(rows) == 0:
            return values
        cells = np.ix_(rows, self.columns)
        logs = np.log(values[cells])
        variances = (doubts[cells] / values[cells]) ** 2 + 1e-6
        weighted = self.powers * variances[:, None]  # (steps, laws, columns)
        excess = logs @ self.powers.T - self.constants_for(history, values)
        multipliers = np.linalg.solve(weighted @ self.powers.T, excess[..., None])
        values = values.copy()
        values[cells] = np.exp(logs - (multipliers * weighted).sum(axis=1))
        return values


def _logs(values: np.ndarray) -> np.ndarray:
    """Return the logarithms of the rows that are above zero throughout."""
    return np.log(values[(values > 0).all(axis=1)])

"""A small GRU that predicts how a simulation run (a case) will deviate from the mean run.

Time series are (cases, steps, features), and a history is a case's observed steps. The steps are
averaged in about 24 blocks, called spans, the last of which ends at the last observed step. After
each span the network gives the whole future as the knots of a linear spline, so that one training
serves histories of any length.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_droptrack.forecast.data.features import standard_ranks
from napari_droptrack.forecast.models.predictor import reorder

SPANS = 24
HIDDEN_SIZE = 32
KNOT_SPANS = (0, 1, 2, 4, 7, 11, 16, 24)  # the lead times of the spline's knots, in spans
ITERATIONS = 150
BATCH_SIZE = 32
INPUT_NOISE_SIGMA = 0.5  # added in training to the arcsinh of the standardised deviation
CARRY_DECAY_SPANS = 3  # before training, a deviation is predicted to fall to 1/e in this time
MAX_MIXUP_SHARE = 0.5  # of the second case, where two are blended for training
MIN_SPREAD_SHARE = 0.02  # of a feature's spread over the whole run
MIN_SPREAD = 1e-4  # in scaled units, in which a feature's range is 1


class DeviationNetwork(nn.Module):
    """The network. Model files store its buffers and layers under these attributes' names."""

    mean: Tensor  # the mean case
    spread: Tensor  # the standard deviation of the cases around it, smoothed in time

    def __init__(
        self, steps: int, feature_names: Sequence[str], condition_names: Sequence[str]
    ) -> None:
        super().__init__()
        features, conditions = len(feature_names), len(condition_names)
        self.span_steps = math.ceil(steps / SPANS)
        self.register_buffer("mean", torch.zeros(steps, features))
        self.register_buffer("spread", torch.ones(steps, features))
        self.reader = nn.GRU(features + conditions + 1, HIDDEN_SIZE, batch_first=True)
        self.knots = nn.Linear(HIDDEN_SIZE, len(KNOT_SPANS) * features)
        # A skip connection: the share of the present deviation that persists at each knot.
        decay = torch.exp(-torch.tensor(KNOT_SPANS) / CARRY_DECAY_SPANS)
        self.carry = nn.Parameter(decay[:, None].repeat(1, features))
        nn.init.zeros_(self.knots.weight)
        nn.init.zeros_(self.knots.bias)
        # Permute the initial weights, so that the order of a file's columns has no effect.
        self._feature_ranks = standard_ranks(feature_names)
        # The inputs are the features, then the time, then the conditions.
        condition_ranks = [features + 1 + rank for rank in standard_ranks(condition_names)]
        input_ranks = [*self._feature_ranks, features, *condition_ranks]
        reorder(self.reader.get_parameter("weight_ih_l0"), input_ranks, dim=1)

    def forward(self, histories: Tensor, conditions: Tensor) -> Tensor:
        """Predict the rest of each case, to the length of the mean case."""
        observed_steps = histories.shape[1]
        deviation, standardised, time = self._inputs_by_span(histories - self.mean[:observed_steps])
        knots = self._knots_after_each_span(deviation, standardised, time, conditions)
        latest_knots = knots[:, -1]
        lead_steps = np.arange(len(self.mean) - observed_steps)
        # A lead of 0 is the centre of the first span after the observed steps.
        lead_spans = (lead_steps + (1 - self.span_steps) / 2) / self.span_steps
        return self.mean[observed_steps:] + _spline_basis(lead_spans) @ latest_knots

    def _span_means(self, values: Tensor) -> Tensor:
        """Average to (cases, spans, features). The first step is repeated to fill its span."""
        missing_steps = -values.shape[1] % self.span_steps
        padded = functional.pad(values.mT, (missing_steps, 0), "replicate")
        return functional.avg_pool1d(padded, self.span_steps).mT

    def _inputs_by_span(self, deviation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each span's deviation, its standardised deviation, and its time from -2 to 2."""
        steps = deviation.shape[1]
        time = 4 * torch.arange(steps)[None, :, None] / len(self.mean) - 2
        standardised = deviation / self.spread[:steps]
        return self._span_means(deviation), self._span_means(standardised), self._span_means(time)

    def _knots_after_each_span(
        self,
        deviation: Tensor,
        standardised: Tensor,
        time: Tensor,
        conditions: Tensor,
        noise: Tensor | float = 0,
    ) -> Tensor:
        """Return the future deviation at the knots, as (cases, spans, knots, features)."""
        cases, spans, features = deviation.shape
        inputs = [
            torch.asinh(standardised) + noise,
            time.expand(cases, -1, -1),
            4 * conditions[:, None].expand(-1, spans, -1),  # from -2 to 2, like the time
        ]
        state, _ = self.reader(torch.cat(inputs, dim=2))
        learned = self.knots(state).reshape(cases, spans, -1, features) * self.spread.mean(dim=0)
        return learned + self.carry * deviation[:, :, None]

    def _fit_mean_and_spread(self, cases: Tensor) -> None:
        self.mean[:] = cases.mean(dim=0)
        variance = (cases - self.mean).square().mean(dim=0)  # (steps, features)
        smooth_variance = functional.avg_pool1d(
            variance.T,
            kernel_size=2 * self.span_steps + 1,
            stride=1,
            padding=self.span_steps,
            count_include_pad=False,
        ).T
        # The floor keeps the standardised deviation finite at steps where all cases agree.
        floor = MIN_SPREAD_SHARE * smooth_variance.mean(dim=0).sqrt()
        self.spread[:] = smooth_variance.sqrt() + floor + MIN_SPREAD

    def fit(self, cases: Tensor, conditions: Tensor, seed: int) -> Iterator[float]:
        """Train on whole cases, and yield the loss of each iteration."""
        case_count, steps, features = cases.shape
        generator = torch.Generator().manual_seed(seed)
        self._fit_mean_and_spread(cases)
        deviation = cases - self.mean
        optimiser = torch.optim.AdamW(self.parameters(), lr=0.01, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(
            optimiser, start_factor=1, end_factor=0.05, total_iters=ITERATIONS
        )
        inputs_until = cache(lambda end: self._inputs_by_span(deviation[:, :end]))
        for _ in range(ITERATIONS):
            # Mixup: blends of two cases fill the gaps between the few cases that there are.
            first, second = torch.randint(case_count, (2, BATCH_SIZE), generator=generator)
            share = MAX_MIXUP_SHARE * torch.rand(BATCH_SIZE, 1, generator=generator) ** 2
            # A random end shifts the spans, as histories of different lengths will.
            end = steps - int(torch.randint(self.span_steps, (), generator=generator))
            target, standardised, time = inputs_until(end)
            target = target[first].lerp(target[second], share[..., None])
            standardised = standardised[first].lerp(standardised[second], share[..., None])
            mixed_conditions = conditions[first].lerp(conditions[second], share)
            noise = torch.randn(BATCH_SIZE, SPANS, features, generator=generator)
            noise = INPUT_NOISE_SIGMA * noise[:, : target.shape[1], self._feature_ranks]
            knots = self._knots_after_each_span(target, standardised, time, mixed_conditions, noise)
            loss = _loss(knots, target)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            yield loss.item()


def _loss(knots: Tensor, target: Tensor) -> Tensor:
    """Return the mean square error of the forecasts from every span to each later one.

    With knots k, spline basis H and target y, |Hk - y|² is expanded to k·HᵀHk - 2k·Hᵀy + y·y, which
    needs no array of forecasts for all pairs of spans.
    """
    batch, spans, _, features = knots.shape
    basis, is_ahead = _basis_for_pairs_of_spans(spans)
    # The indices are b batch, o origin span, t target span, k and l knots, and f feature.
    projected_target = torch.einsum("otk,btf->bokf", basis, target)
    projected_fit = torch.einsum("okl,bolf->bokf", basis.mT @ basis, knots)
    total = (knots * (projected_fit - 2 * projected_target)).sum()
    total = total + target.square().sum((0, 2)) @ is_ahead.sum(dim=0)
    return total / (batch * features * is_ahead.sum().clamp(min=1))


@cache
def _basis_for_pairs_of_spans(spans: int) -> tuple[Tensor, Tensor]:
    """Return the spline basis by origin and target span, and 1 where the target lies ahead."""
    lead_spans = np.arange(spans) - np.arange(spans)[:, None] - 1
    is_ahead = torch.tensor(lead_spans >= 0, dtype=torch.float32)
    return _spline_basis(lead_spans) * is_ahead[..., None], is_ahead


def _spline_basis(lead_spans: np.ndarray) -> Tensor:
    """Return the weights that interpolate linearly between the knots (hat functions)."""
    basis = [np.interp(lead_spans, KNOT_SPANS, peak) for peak in np.eye(len(KNOT_SPANS))]
    return torch.tensor(np.stack(basis, axis=-1), dtype=torch.float32)

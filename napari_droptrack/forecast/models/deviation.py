"""A small GRU that reads how a case has strayed from the mean case, and predicts how it will.

Time is pooled into about 24 spans that end at the last observed step. After each span the network
gives the whole future at once, so one training serves any number of observed steps.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SPANS = 24
HIDDEN = 32
KNOTS = (0, 1, 2, 4, 7, 11, 16, 24)
ITERATIONS = 150
BATCH = 32
INPUT_NOISE = 0.5


class DeviationNetwork(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, steps: int, features: int, conditions: int) -> None:
        super().__init__()
        self.pool = -(-steps // SPANS)
        self.register_buffer("mean", torch.zeros(steps, features))
        self.register_buffer("spread", torch.ones(steps, features))
        self.reader = nn.GRU(features + conditions + 1, HIDDEN, batch_first=True)
        self.knots = nn.Linear(HIDDEN, len(KNOTS) * features)
        self.carry = nn.Parameter(torch.exp(-torch.tensor(KNOTS) / 3)[:, None].repeat(1, features))
        nn.init.zeros_(self.knots.weight)
        nn.init.zeros_(self.knots.bias)

    def forward(self, prefixes: Tensor, conditions: Tensor) -> Tensor:
        """The rest of each case, to the length of the mean case."""
        observed = prefixes.shape[1]
        knots = self._read(*self._pooled(prefixes - self.mean[:observed]), conditions)[:, -1]
        ahead = (np.arange(len(self.mean) - observed) + (1 - self.pool) / 2) / self.pool
        return self.mean[observed:] + _hats(ahead) @ knots

    def _spans(self, values: Tensor) -> Tensor:
        padded = functional.pad(values.mT, (-values.shape[1] % self.pool, 0), "replicate")
        return functional.avg_pool1d(padded, self.pool).mT

    def _pooled(self, deviation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Span by span: the deviation, that against the usual spread, and the time."""
        steps = deviation.shape[1]
        clock = 4 * torch.arange(steps)[None, :, None] / len(self.mean) - 2
        relative = deviation / self.spread[:steps]
        return self._spans(deviation), self._spans(relative), self._spans(clock)

    def _read(
        self,
        deviation: Tensor,
        relative: Tensor,
        clock: Tensor,
        conditions: Tensor,
        noise: Tensor | float = 0,
    ) -> Tensor:
        cases, spans, features = deviation.shape
        context = [clock.expand(cases, -1, -1), 4 * conditions[:, None].expand(-1, spans, -1)]
        state = self.reader(torch.cat([torch.asinh(relative) + noise, *context], dim=2))[0]
        learned = self.knots(state).reshape(cases, spans, -1, features) * self.spread.mean(dim=0)
        return learned + self.carry * deviation[:, :, None]

    def fit(self, cases: Tensor, conditions: Tensor, seed: int) -> Iterator[float]:
        random = torch.Generator().manual_seed(seed)
        self.mean[:] = cases.mean(dim=0)
        deviation = cases - self.mean
        variance = functional.avg_pool1d(
            deviation.square().mean(dim=0).T,
            2 * self.pool + 1,
            1,
            self.pool,
            count_include_pad=False,
        ).T
        self.spread[:] = variance.sqrt() + 0.02 * variance.mean(dim=0).sqrt() + 1e-4
        optimiser = torch.optim.AdamW(self.parameters(), 0.01, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, ITERATIONS)
        pooled = cache(lambda end: self._pooled(deviation[:, :end]))
        for _ in range(ITERATIONS):
            # Blends of two cases fill the gaps between the few that there are.
            first, second = torch.randint(len(cases), (2, BATCH), generator=random)
            blend = 0.5 * torch.rand(BATCH, 1, generator=random) ** 2
            end = cases.shape[1] - int(torch.randint(self.pool, (), generator=random))
            *own, clock = pooled(end)
            target, relative = (part[first].lerp(part[second], blend[..., None]) for part in own)
            spans = target.shape[1]
            noise = INPUT_NOISE * torch.randn(BATCH, SPANS, cases.shape[2], generator=random)
            setting = conditions[first].lerp(conditions[second], blend)
            loss = _loss(self._read(target, relative, clock, setting, noise[:, :spans]), target)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            yield loss.item()


def _loss(knots: Tensor, target: Tensor) -> Tensor:
    """The mean square error from every span to each later one, as k·HᵀHk - 2k·Hᵀy + y·y.

    Multiplied out like this, it needs no array of all pairs of spans.
    """
    batch, spans, _, features = knots.shape
    hats, ahead = _pairs_of_spans(spans)
    wanted = torch.einsum("otk,btf->bokf", hats, target)
    fitted = torch.einsum("okl,bolf->bokf", hats.mT @ hats, knots)
    total = (knots * (fitted - 2 * wanted)).sum() + target.square().sum((0, 2)) @ ahead.sum(dim=0)
    return total / (batch * features * ahead.sum().clamp(min=1))


@cache
def _pairs_of_spans(spans: int) -> tuple[Tensor, Tensor]:
    """By origin and target: the knots' weights, and 1 where the target lies ahead."""
    gap = np.arange(spans) - np.arange(spans)[:, None] - 1
    ahead = torch.tensor(gap >= 0, dtype=torch.float32)
    return _hats(gap) * ahead[..., None], ahead


def _hats(ahead: np.ndarray) -> Tensor:
    """Weights that interpolate linearly between the knots."""
    hats = [np.interp(ahead, KNOTS, peak) for peak in np.eye(len(KNOTS))]
    return torch.tensor(np.stack(hats, axis=-1), dtype=torch.float32)

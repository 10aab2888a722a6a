"""A small GRU that reads how a case has strayed from the mean case, and predicts how it will.

Time is pooled into about 24 spans that end at the last observed step. After each span the network
gives the whole future at once, so one training serves any number of observed steps.
"""

from collections.abc import Iterator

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
        knots = self._read(prefixes - self.mean[:observed], conditions)[:, -1]
        ahead = (np.arange(len(self.mean) - observed) + (1 - self.pool) / 2) / self.pool
        return self.mean[observed:] + _hats(ahead) @ knots

    def _spans(self, values: Tensor) -> Tensor:
        padded = functional.pad(values.mT, (-values.shape[1] % self.pool, 0), "replicate")
        return functional.avg_pool1d(padded, self.pool).mT

    def _read(self, deviation: Tensor, conditions: Tensor, noise: Tensor | None = None) -> Tensor:
        cases, steps, features = deviation.shape
        relative = torch.asinh(self._spans(deviation / self.spread[:steps]))
        clock = self._spans(4 * torch.arange(steps)[None, :, None] / len(self.mean) - 2)
        spans = relative.shape[1]
        if noise is not None:
            relative = relative + noise[:, :spans]
        context = [clock.expand(cases, -1, -1), 4 * conditions[:, None].expand(-1, spans, -1)]
        state = self.reader(torch.cat([relative, *context], dim=2))[0]
        learned = self.knots(state).reshape(cases, spans, -1, features) * self.spread.mean(dim=0)
        return learned + self.carry * self._spans(deviation)[:, :, None]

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
        for _ in range(ITERATIONS):
            # Blends of two cases fill the gaps between the few that there are.
            first, second = torch.randint(len(cases), (2, BATCH), generator=random)
            blend = 0.5 * torch.rand(BATCH, 1, generator=random) ** 2
            end = cases.shape[1] - int(torch.randint(self.pool, (), generator=random))
            mixed = deviation[first, :end].lerp(deviation[second, :end], blend[..., None])
            noise = INPUT_NOISE * torch.randn(BATCH, SPANS, cases.shape[2], generator=random)
            knots = self._read(mixed, conditions[first].lerp(conditions[second], blend), noise)
            target = self._spans(mixed)
            spans = target.shape[1]
            gap = np.arange(spans) - np.arange(spans)[:, None] - 1  # (origin, target)
            error = torch.einsum("otk,bokf->botf", _hats(gap), knots) - target[:, None]
            loss = (error.square().mean(dim=(0, 3)) * torch.from_numpy(gap >= 0)).sum()
            loss = loss / max((gap >= 0).sum(), 1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            yield loss.item()


def _hats(ahead: np.ndarray) -> Tensor:
    """Weights that interpolate linearly between the knots."""
    hats = [np.interp(ahead, KNOTS, peak) for peak in np.eye(len(KNOTS))]
    return torch.tensor(np.stack(hats, axis=-1), dtype=torch.float32)

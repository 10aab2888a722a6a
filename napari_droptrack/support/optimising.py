"""One optimiser, with its schedule, for all the convolutional networks."""

import torch
from torch import Tensor, nn

MAX_GRADIENT_NORM = 3.0
WEIGHT_DECAY = 0.03
MIN_SIDE_OF_HIDDEN_MATRIX = 16  # a narrower layer gives a network's outputs


class Optimiser:
    """AdamW with gradient clipping, a linear warm-up, and then a linear decay of the rate to 0.

    With `muon`, the hidden layers' updates are orthogonalised instead (Jordan et al., 2024).
    """

    def __init__(
        self, network: nn.Module, steps: int, rate: float, warm_up: int = 150, muon: bool = False
    ) -> None:
        self._weights = list(network.parameters())
        is_hidden = [muon and _is_hidden(weights) for weights in self._weights]
        pairs = list(zip(self._weights, is_hidden, strict=True))
        self._matrices = {weights: _as_matrix(weights) for weights, hidden in pairs if hidden}
        others = [weights for weights, hidden in pairs if not hidden]
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, rate, weight_decay=WEIGHT_DECAY, fused=True)
        ]
        if muon:
            matrices = list(self._matrices.values())
            self._optimisers.append(
                torch.optim.Muon(matrices, rate, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
            )
        self._schedules = [
            torch.optim.lr_scheduler.LambdaLR(
                optimiser, lambda step: min((step + 1) / warm_up, 1.005 - step / steps)
            )
            for optimiser in self._optimisers
        ]

    def step(self, loss: Tensor) -> float:
        """Take one step down this loss, and return its value."""
        for weights in self._weights:
            weights.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM)
        for weights, matrix in self._matrices.items():
            assert weights.grad is not None
            matrix.grad = _as_matrix(weights.grad)
        for optimiser, schedule in zip(self._optimisers, self._schedules, strict=True):
            optimiser.step()
            schedule.step()
        return loss.item()


def _is_hidden(weights: Tensor) -> bool:
    return weights.ndim > 1 and len(weights) >= MIN_SIDE_OF_HIDDEN_MATRIX


def _as_matrix(weights: Tensor) -> Tensor:
    """A view of a layer's weights with a row per output. A convolution's must be channels-last."""
    return weights.detach().movedim(1, -1).view(len(weights), -1)

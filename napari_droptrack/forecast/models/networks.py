"""LSTM and GRU forecasters, with a fully connected output (FC) or a decoder (ED).

These are the four networks of the mixer paper that docs/methods.md cites. Each maps a window of
(batch, steps, features) to the next `block` steps. A run's operating conditions, such as its
stirring speed, are (batch, conditions), and are appended to every input step.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from napari_droptrack.forecast.data.features import standard_ranks
from napari_droptrack.forecast.models.predictor import reorder
from napari_droptrack.forecast.settings import PAPER_MODELS, ForecastSettings

_CELLS = {"lstm": (nn.LSTM, nn.LSTMCell), "gru": (nn.GRU, nn.GRUCell)}


def _append_conditions(steps: Tensor, conditions: Tensor) -> Tensor:
    return torch.cat([steps, conditions[:, None].expand(-1, steps.shape[1], -1)], dim=2)


class BlockNetwork(nn.Module):
    """One of the four networks. Model files store its layers under these attributes' names."""

    def __init__(
        self,
        settings: ForecastSettings,
        feature_names: Sequence[str],
        condition_names: Sequence[str],
    ) -> None:
        super().__init__()
        features, conditions = len(feature_names), len(condition_names)
        assert settings.observed and settings.block
        self.window = settings.observed
        self.block = settings.block
        architecture = PAPER_MODELS[settings.model]
        layer, cell = _CELLS[architecture.cell]
        inputs = features + conditions
        self.encoder = layer(inputs, settings.hidden_size, batch_first=True)
        self.decoder = cell(inputs, settings.hidden_size) if architecture.has_decoder else None
        steps_at_once = 1 if architecture.has_decoder else self.block
        self.output = nn.Linear(settings.hidden_size, features * steps_at_once)

        # Permute the initial weights, so that the order of a file's columns has no effect.
        ranks = standard_ranks(feature_names)
        input_ranks = ranks + [features + rank for rank in standard_ranks(condition_names)]
        output_ranks = [step * features + rank for step in range(steps_at_once) for rank in ranks]
        reorder(self.encoder.weight_ih_l0, input_ranks, dim=1)
        if self.decoder is not None:
            reorder(self.decoder.weight_ih, input_ranks, dim=1)
        reorder(self.output.weight, output_ranks, dim=0)
        reorder(self.output.bias, output_ranks, dim=0)

    def forward(
        self,
        past: Tensor,
        conditions: Tensor,
        truth: Tensor | None = None,
        is_forced: Tensor | None = None,
    ) -> Tensor:
        """Predict the next block. After a step that `is_forced`, the decoder is fed the truth."""
        encoded, state = self.encoder(_append_conditions(past, conditions))
        if self.decoder is None:
            return self.output(encoded[:, -1]).reshape(len(past), self.block, -1)
        # An LSTM's state is a pair (hidden, cell), and a GRU's is the hidden state alone.
        is_lstm = isinstance(state, tuple)
        state = tuple(part.squeeze(0) for part in state) if is_lstm else state.squeeze(0)
        latest = past[:, -1]
        steps = []
        for step in range(self.block):
            state = self.decoder(torch.cat([latest, conditions], dim=1), state)
            hidden = state[0] if is_lstm else state
            latest = self.output(hidden)
            steps.append(latest)
            if truth is not None and is_forced is not None and is_forced[step]:
                latest = truth[:, step]
        return torch.stack(steps, dim=1)

    def roll_out(self, history: Tensor, conditions: Tensor, horizon: int) -> Tensor:
        """Feed the network its own blocks until `horizon` steps exist."""
        recent = history[:, -self.window :]
        blocks = []
        for _ in range(math.ceil(horizon / self.block)):
            blocks.append(self(recent, conditions))
            recent = torch.cat([recent, blocks[-1]], dim=1)[:, -self.window :]
        return torch.cat(blocks, dim=1)[:, :horizon]

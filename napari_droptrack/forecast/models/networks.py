"""The paper's networks: an LSTM or GRU, fully connected (FC) or encoder-decoder (ED).

Each maps (batch, steps, features) to the next `block` steps. Conditions join every input step.
"""

import torch
from torch import Tensor, nn

from napari_droptrack.forecast.settings import PAPER_MODELS, ForecastSettings

_CELLS = {"lstm": (nn.LSTM, nn.LSTMCell), "gru": (nn.GRU, nn.GRUCell)}


def _with_conditions(steps: Tensor, conditions: Tensor) -> Tensor:
    return torch.cat([steps, conditions[:, None].expand(-1, steps.shape[1], -1)], dim=2)


class BlockNetwork(nn.Module):
    def __init__(self, settings: ForecastSettings, features: int, conditions: int) -> None:
        super().__init__()
        assert settings.observed and settings.block
        self.window = settings.observed
        self.block = settings.block
        architecture = PAPER_MODELS[settings.model]
        layer, cell = _CELLS[architecture.cell]
        sizes = features + conditions, settings.hidden_size
        self.encoder = layer(*sizes, batch_first=True)
        self.decoder = cell(*sizes) if architecture.has_decoder else None
        self.output = nn.Linear(
            settings.hidden_size, features * (1 if self.decoder else self.block)
        )

    def forward(
        self,
        past: Tensor,
        conditions: Tensor,
        truth: Tensor | None = None,
        taught: Tensor | None = None,
    ) -> Tensor:
        """Where `taught[step]`, the decoder goes on from the truth instead of its own output."""
        encoded, state = self.encoder(_with_conditions(past, conditions))
        if self.decoder is None:
            return self.output(encoded[:, -1]).reshape(len(past), self.block, -1)
        is_lstm = isinstance(state, tuple)
        state = (state[0][0], state[1][0]) if is_lstm else state[0]
        latest = past[:, -1]
        steps = []
        for step in range(self.block):
            state = self.decoder(torch.cat([latest, conditions], dim=1), state)
            steps.append(latest := self.output(state[0] if is_lstm else state))
            if truth is not None and taught is not None and taught[step]:
                latest = truth[:, step]
        return torch.stack(steps, dim=1)

    def roll_out(self, observed: Tensor, conditions: Tensor, horizon: int) -> Tensor:
        """Feed the network its own blocks until `horizon` steps exist."""
        recent = observed[:, -self.window :]
        blocks = []
        for _ in range(-(-horizon // self.block)):
            blocks.append(self(recent, conditions))
            recent = torch.cat([recent, blocks[-1]], dim=1)[:, -self.window :]
        return torch.cat(blocks, dim=1)[:, :horizon]

"""The settings for training a forecaster of simulation runs (cases), and the paper's presets.

"The paper" is the mixer paper that docs/methods.md cites. Its networks are LSTMs and GRUs, with a
fully connected output (fc) or as encoder-decoders (ed). A setting that is tagged "paper" applies
only to those networks, and one that is tagged "decoder" only to the encoder-decoders.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import Options, option

DEFAULT_TOLERANCE = 0.1  # a final value counts as known once it is forecast to ± this share of it


class Architecture(NamedTuple):
    cell: Literal["lstm", "gru"]
    has_decoder: bool


PAPER_MODELS = {
    "lstm-fc": Architecture("lstm", has_decoder=False),
    "gru-fc": Architecture("gru", has_decoder=False),
    "lstm-ed": Architecture("lstm", has_decoder=True),
    "gru-ed": Architecture("gru", has_decoder=True),
}


@dataclass(frozen=True)
class ForecastSettings(Options):
    """The settings of a forecaster. Model files store these fields under these names."""

    model: Literal["default", "lstm-fc", "gru-fc", "lstm-ed", "gru-ed"] = option(
        "default", "GRUs joined with two regressions, or one of the paper's networks."
    )
    observed: int | None = option(
        None, "Steps that a forecast starts from. Default: 40% of a case, at most 50.", ge=1
    )
    block: int | None = option(
        None,
        "Steps that a paper network predicts at once. Default: 30%, at most 50.",
        "paper",
        ge=1,
    )
    seed: int = option(0, "Seed for every random choice.", ge=0, lt=2**31)
    ignore: str | None = option(None, "Columns to leave out, such as a residual, between commas.")
    length_unit: str | None = option(None, "Such as m, for labels, where the files do not say.")
    time_unit: str | None = option(None, "Such as s, for labels, where the files do not say.")

    smoothing: Literal["none", "moving-average", "savitzky-golay", "lowess"] = option(
        "none", "Smooths training cases and observed steps, apart from size shares."
    )
    smoothing_window: int = option(5, "Width of the smoothing, in steps.", ge=3)
    bins: int = option(
        10, "Number of size bins derived from drop volumes or size classes.", ge=2, le=100
    )
    bin_edges: tuple[float, ...] | None = option(
        None, "Bin edges as log10(V / V_cap), between commas. Drops outside them get no share."
    )
    capillary_volume: float = option(1.0, "V_cap, in the unit of the volumes.", gt=0)
    bin_unit: str | None = option(None, "The unit of length in which V_cap is given, such as m.")
    trim_bins: bool = option(False, "Drop the edge bins that are empty in every training case.")

    hidden_size: int = option(
        64, "Paper networks: size of the hidden state.", "paper", ge=2, le=2048
    )
    learning_rate: float = option(
        0.005, "Paper networks: Adam's first step size.", "paper", gt=0, le=1
    )
    batch_size: int = option(36, "Paper networks: windows per batch.", "paper", ge=1)
    stride: int | None = option(
        None,
        "Paper networks: steps between windows. Default: about 60 windows a case.",
        "paper",
        ge=1,
    )
    penalty: float = option(0.1, "Paper networks: weight of negative predictions.", "paper", ge=0)
    l1: float = option(0.0, "Paper networks: lasso coefficient.", "paper", ge=0)
    l2: float = option(0.0, "Paper networks: ridge coefficient.", "paper", ge=0)
    teaching: Literal["recursive", "teacher-forced", "mixed"] = option(
        "mixed",
        "Encoder-decoders: feed the truth never, to whole batches, or to single steps.",
        "decoder",
    )
    teacher_ratio: float = option(
        0.1, "Encoder-decoders: how often truth is fed.", "decoder", ge=0, le=1
    )
    dynamic_teaching: bool = option(
        True, "Encoder-decoders: lower that ratio every epoch.", "decoder"
    )
    epochs: int = option(150, "Paper networks: most passes over the windows.", "paper", ge=1)
    patience: int = option(
        25, "Paper networks: epochs without gain before stopping.", "paper", ge=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        edges = self.bin_edges
        if edges is not None and (len(edges) < 3 or sorted(set(edges)) != list(edges)):
            raise InputError("bin_edges must be three or more rising numbers")

    def unused(self, has_sizes: bool) -> set[str]:
        """Return the names of the settings that have no effect, given the others and the cases."""
        architecture = PAPER_MODELS.get(self.model)
        unused: set[str] = set()
        if self.smoothing == "none":
            unused.add("smoothing_window")
        if self.bin_edges or not has_sizes:
            unused.add("bins")
        if not self.bin_edges:
            unused.update(("capillary_volume", "bin_unit"))
        if architecture is None:
            unused.update(self.tagged("paper"))
        if architecture is None or not architecture.has_decoder:
            unused.update(self.tagged("decoder"))
        return unused


# The capillary volume, in m³, is that of a sphere whose diameter is the capillary length
# √(σ / (g Δρ)). In the static mixer, σ is 0.035 N/m and Δρ is 174 kg/m³. In the stirred mixer, that
# length is 4.5 mm.
_PAPER_WINDOWS_AND_BINS: dict[str, dict[str, Any]] = {
    "static": {
        "observed": 40,
        "block": 30,
        "bin_edges": tuple(-7.25 + 0.75 * i for i in range(11)),
        "capillary_volume": math.pi / 6 * (0.035 / (9.80665 * 174)) ** 1.5,
    },
    "stirred": {
        "observed": 50,
        "block": 50,
        "bin_edges": tuple(-4.5 + 0.5 * i for i in range(11)),
        "capillary_volume": math.pi / 6 * 0.0045**3,
    },
}
# The paper's Table 2 lists its tuned hyperparameters, by mixer and network. Only the
# encoder-decoders have the last two columns.
_TABLE_2_COLUMNS = (
    "hidden_size",
    "learning_rate",
    "batch_size",
    "penalty",
    "l2",
    "teaching",
    "teacher_ratio",
)
_TABLE_2 = {
    ("stirred", "lstm-fc"): (256, 0.005, 36, 0.1, 0.0),
    ("stirred", "gru-fc"): (64, 0.005, 12, 0.1, 1e-5),
    ("static", "lstm-fc"): (64, 0.01, 36, 0.1, 1e-5),
    ("static", "gru-fc"): (64, 0.002, 36, 0.01, 1e-5),
    ("stirred", "lstm-ed"): (256, 0.002, 40, 0.1, 0.0, "mixed", 0.1),
    ("stirred", "gru-ed"): (256, 0.005, 36, 0.1, 0.0, "mixed", 0.2),
    ("static", "lstm-ed"): (64, 0.005, 24, 0.1, 0.0, "mixed", 0.02),
    ("static", "gru-ed"): (128, 0.002, 20, 0.1, 0.0, "teacher-forced", 0.4),
}
PRESETS = tuple(_PAPER_WINDOWS_AND_BINS)


def preset(mixer: str, model: str = "default") -> ForecastSettings:
    """Return the paper's windows and bins for a "static" or "stirred" mixer.

    If `model` is one of the paper's own networks, the settings also have its row of Table 2. The
    bins suit the paper's fluids, with volumes in m³.
    """
    if mixer not in _PAPER_WINDOWS_AND_BINS:
        raise InputError(f"there is no preset {mixer!r}; choose {' or '.join(PRESETS)}")
    tuned = dict(zip(_TABLE_2_COLUMNS, _TABLE_2.get((mixer, model), ()), strict=False))
    changes = _PAPER_WINDOWS_AND_BINS[mixer] | tuned
    return ForecastSettings().changed(model=model, stride=1, bin_unit="m", **changes)

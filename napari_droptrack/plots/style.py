"""How figures are laid out for a journal."""

from dataclasses import dataclass
from typing import Literal

from napari_droptrack.support.options import Options, option

_WIDTHS_MM = {"single": 85, "one-and-a-half": 120, "double": 175}
_MM_PER_INCH = 25.4


@dataclass(frozen=True)
class FigureStyle(Options):
    figure_width: Literal["single", "one-and-a-half", "double"] = option(
        "single", "In a journal's columns: 85, 120 or 175 mm."
    )
    bins: int | None = option(None, "Bars in a histogram. Default: by the count.", ge=1, le=500)
    log_axis: bool = option(False, "Show sizes on a logarithmic axis.")

    @property
    def inches(self) -> float:
        """The figure's width."""
        return _WIDTHS_MM[self.figure_width] / _MM_PER_INCH

"""Which model Mixer Forecast holds, and whether it still matches what the user has set."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from napari_droptrack.forecast.cases import Split
from napari_droptrack.forecast.settings import ForecastSettings

if TYPE_CHECKING:
    from napari_droptrack.forecast.model import Forecaster


@dataclass(frozen=True)
class HeldModel:
    model: "Forecaster | None" = None
    settings: ForecastSettings | None = None  # the form's, when the model was made or loaded
    trained_on: Split | None = None  # None once it serves other cases than its own
    demo: Path | None = None  # the samples' forecaster, which loads on first use

    def needs_training(self, settings: ForecastSettings, split: Split) -> bool:
        if self.model is None and self.demo is None:
            return True
        other_cases = self.trained_on is not None and self.trained_on[:2] != split[:2]
        return settings != self.settings or other_cases

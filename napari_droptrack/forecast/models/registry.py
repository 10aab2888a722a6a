"""The forecast models. To add one, list it here and in `ForecastSettings.model`."""

from napari_droptrack.forecast.models.blend import WeighedBlend
from napari_droptrack.forecast.models.paper import PaperNetwork
from napari_droptrack.forecast.models.predictor import Predictor
from napari_droptrack.forecast.settings import PAPER_MODELS

PREDICTORS: dict[str, type[Predictor]] = {"default": WeighedBlend}
PREDICTORS |= dict.fromkeys(PAPER_MODELS, PaperNetwork)

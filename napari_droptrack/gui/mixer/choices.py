"""Choose a feature by what people call it."""

from napari_droptrack.forecast import wording
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.gui.common.parts import Choice


class FeatureChoice(Choice):
    def __init__(self) -> None:
        super().__init__("The feature to plot.")
        self._names: list[str] = []

    def offer_features(self, features: Features) -> None:
        self._names = list(features.names)
        self.offer(wording.name(features, name) for name in self._names)

    @property
    def chosen(self) -> str:
        return self._names[self.currentIndex()]

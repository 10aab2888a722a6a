"""Which settings an input starts with: what belongs to one picture stays with it."""

from contextlib import suppress
from typing import Any

from napari_droptrack.gui.shapes import layers
from napari_droptrack.gui.shapes.state import State
from napari_droptrack.results.pictures.settings import PER_INPUT, SEGMENTING, AnalysisSettings
from napari_droptrack.support.errors import InputError


def on_turning_to(layer: Any, state: State) -> AnalysisSettings:
    """Its own, or else those in the form, less what was meant for the last input."""
    if (own := state.typed.get(layer.unique_id)) is not None:
        return own
    settings = state.settings
    if state.showing is None:
        return settings
    left = settings.tagged(PER_INPUT) | _stated_by(layer, settings)
    # A method that has not been run yet was chosen for what comes next.
    ran = state.result.settings if state.result else AnalysisSettings()
    return _without(settings, left - (settings.differences(ran) & settings.tagged(SEGMENTING)))


def in_a_batch(layer: Any, state: State) -> AnalysisSettings:
    """Its own, or else all those in the form, as in a campaign."""
    own = state.typed.get(layer.unique_id)
    return own or _without(state.settings, _stated_by(layer, state.settings))


def _without(settings: AnalysisSettings, names: set[str]) -> AnalysisSettings:
    return settings.changed(**{name: getattr(AnalysisSettings, name) for name in names})


def _stated_by(layer: Any, settings: AnalysisSettings) -> set[str]:
    """The calibration of an input's own, which a value typed for another would hide."""
    with suppress(InputError):
        if layers.has_pixels(layer):
            own = layers.frames_of(layer, settings.axis_choice).calibration
            stated = {"pixel_size": own.pixel_um, "fps": own.fps}
            return {name for name, value in stated.items() if value}
    return set()

"""Which settings an input starts with, when none have been entered for it.

Most of the form carries over from the last input. What describes one recording does not: its
filters, its region and above all its calibration, which would silently scale every figure.

The preset is a calibration that the user meant for inputs yet to be opened. `key` is an input's id,
and `stated` names the calibration that its file or layer states, which the preset must not hide.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from napari_droptrack.gui.common.workspace.state import Preset, State
from napari_droptrack.support import options
from napari_droptrack.support.options import PER_INPUT, SEGMENTING

# The settings of either widget that say how large and how fast one recording is.
CALIBRATION = (
    *("pixel_size", "fps", "channel_depth", "channel_width", "needle_width"),
    *("spacing", "time_step"),
)


class Start(NamedTuple):
    settings: Any
    given: Mapping[str, Any]  # the calibration in them that was meant for this input
    remark: str  # tells the user where the calibration came from, or that it was left behind


def calibration_in(settings: Any) -> dict[str, Any]:
    """Return the calibration settings that have a value."""
    values = {name: getattr(settings, name, None) for name in CALIBRATION}
    return {name: value for name, value in values.items() if value is not None}


def in_words(calibration: Mapping[str, Any]) -> str:
    """Describe a calibration, as in "pixel size 2um, frames/s 500"."""
    phrases = []
    for name, value in calibration.items():
        label = "frames/s" if name == "fps" else name.replace("_", " ")
        phrases.append(f"{label} {options.as_text(value)}")
    return ", ".join(phrases)


def on_choosing(key: Any, state: State[Any], stated: Collection[str]) -> Start:
    """Return the settings for an input that the user turns to."""
    in_form = calibration_in(state.settings)
    if state.showing is None:  # all in the form was entered for this, the first input
        return Start(state.settings, in_form, "")
    left_behind = state.settings.tagged(PER_INPUT) - _changed_since_the_run(state)
    settings = _with_defaults(state.settings, {*left_behind, *in_form})
    if key in state.given:  # it was given a calibration earlier
        return Start(settings.changed(**state.given[key]), state.given[key], "")

    given = _without(state.preset.values, stated)
    dropped = _without(in_form, {*given, *stated})
    remarks = []
    if given:
        remarks.append(f"Taken from {state.preset.file or 'the form'}: {in_words(given)}.")
    if dropped:
        remarks.append(f"Not carried over from the last input: {in_words(dropped)}.")
    return Start(settings.changed(**given), given, " ".join(remarks))


def in_a_batch(key: Any, state: State[Any], stated: Collection[str]) -> Any:
    """Return the settings with which "Run all" analyses an input.

    These are its own, or else all those in the form, as in a campaign.
    """
    if key in state.typed:
        return state.typed[key]
    settings = _with_defaults(state.settings, stated)
    still_unset = _without(state.given.get(key, {}), calibration_in(settings))
    return settings.changed(**still_unset)


def preset_after_typing(names: set[str], settings: Any, state: State[Any]) -> Preset:
    """Return the preset once the user has typed these calibration settings.

    What is typed for a chosen input is for that alone, and with none chosen it is for the next.
    A field is analysed as it is opened, so a spacing typed after a run is for the next one too.
    """
    if "channel_depth" in names:  # a width cannot be passed on without its depth
        names = names | {"channel_width"}
    for_next = set()
    if state.chosen is None:
        for_next = names
    elif state.result is not None:
        for_next = names & settings.tagged(SEGMENTING)
    kept = _without(state.preset.values, names)
    typed = {name: value for name, value in calibration_in(settings).items() if name in for_next}
    return Preset(kept | typed, None if typed else state.preset.file)


def _changed_since_the_run(state: State[Any]) -> set[str]:
    """Name the settings that need a new run and have not had one. They are for the next input."""
    settings = state.settings
    last_run = type(settings)() if state.result is None else state.result.settings
    return settings.differences(last_run) & settings.tagged(SEGMENTING)


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _with_defaults(settings: Any, names: Collection[str]) -> Any:
    defaults = type(settings)()
    return settings.changed(**{name: getattr(defaults, name) for name in names})

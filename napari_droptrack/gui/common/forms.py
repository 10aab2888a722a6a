"""Fields for a settings dataclass, which a widget may place wherever it likes."""

import dataclasses
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from magicgui import widgets
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QFormLayout, QLabel, QWidget
from superqt.utils import signals_blocked

from napari_droptrack.io.files import read_settings, write_settings
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support import options
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.options import Option, Options

_UNSET = "not said"


class Form(QObject):
    changed = Signal()

    def __init__(self, kind: type[Options]) -> None:
        super().__init__()
        self._kind = kind
        self._options = {option.name: option for option in kind.describe()}
        self._fields = {name: self._field(option) for name, option in self._options.items()}
        self._placed: set[str] = set()
        self._labels: dict[str, QLabel] = {}

    def _field(self, option: Option) -> Any:
        field: Any
        if option.choices:
            choices = [_UNSET, *option.choices] if option.default is None else option.choices
            field = widgets.ComboBox(choices=choices, value=option.default or _UNSET)
        elif option.kind is bool:
            field = widgets.CheckBox(value=option.default)
        else:  # text, so that a number may be tiny, or left out
            field = widgets.LineEdit(value=options.as_text(option.default))
            field.native.editingFinished.connect(self.changed)
        if not isinstance(field, widgets.LineEdit):
            field.changed.connect(lambda: self.changed.emit())
        field.tooltip = option.help
        return field

    def field(self, name: str) -> QWidget:
        self._placed.add(name)
        return self._fields[name].native

    def section(self, names: Iterable[str] | None = None) -> QWidget:
        """Labelled fields: those named, or all that are not yet placed."""
        holder = QWidget()
        layout = QFormLayout(holder)
        layout.setContentsMargins(0, 2, 4, 2)
        layout.setVerticalSpacing(3)
        for name in names or [name for name in self._fields if name not in self._placed]:
            label = name.replace("_px", " (px)").replace("_", " ").capitalize()
            self._labels[name] = QLabel(label)
            layout.addRow(self._labels[name], self.field(name))
        return holder

    def hide(self, names: set[str]) -> None:
        """These fields of its sections, and no others."""
        for name, label in self._labels.items():
            for part in (label, self._fields[name].native):
                part.setHidden(name in names)

    @property
    def settings(self) -> Any:
        values = {}
        for name, option in self._options.items():
            value = self._fields[name].value
            is_text = isinstance(value, str)
            values[name] = (
                options.parse(option, "" if value == _UNSET else value) if is_text else value
            )
        return self._kind(**values)

    def load(self, path: PathLike) -> None:
        self.set(**vars(self._kind(**read_settings(path, self._kind))))

    def save(self, path: PathLike) -> None:
        write_settings(self.settings, path)

    def show(self, settings: Options) -> None:
        """Fill in the fields quietly, unless they already say this in the user's own way."""
        with suppress(InputError):
            if self.settings == settings:
                return
        with signals_blocked(self):
            self.set(**dataclasses.asdict(settings))

    def set(self, **values: Any) -> None:
        with signals_blocked(self):
            for name, value in values.items():
                unset = _UNSET if self._options[name].choices else ""
                self._fields[name].value = (
                    value if isinstance(value, bool) else options.as_text(value) or unset
                )
        self.changed.emit()

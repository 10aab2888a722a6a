"""The widgets' docks: which is in front, how wide it is, and when it closes."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QSizePolicy, QWidget

PLUGIN = "napari-droptrack"


def shapes_widget(viewer: Any) -> Any:
    return _widget(viewer, "Droplet Shapes")


def mixer_widget(viewer: Any) -> Any:
    return _widget(viewer, "Mixer Forecast")


def volumes_widget(viewer: Any) -> Any:
    return _widget(viewer, "Drop Volumes")


def _widget(viewer: Any, name: str) -> Any:
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
    dock.show()
    dock.raise_()
    return widget


class Dock(QObject):
    """Makes a widget fill its dock, as a tab beside our other widget rather than half its height.

    While in front, a `wide` one takes the room of the image canvas too. `closing(window_too)` is
    called before it goes away.
    """

    def __init__(
        self, widget: QWidget, closing: Callable[[bool], None], wide: bool = False
    ) -> None:
        super().__init__(widget)
        self._closing = closing
        self._closed = False
        self._wide = wide
        self._usual_width = 0
        self._dock: QDockWidget | None = None
        self._docked = QTimer(self)  # fires once napari has placed the dock
        self._docked.setSingleShot(True)
        self._docked.timeout.connect(self._settle)
        widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        widget.layout().setContentsMargins(4, 2, 4, 4)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:  # noqa: N802 - Qt's name
        kind = event.type()
        if kind not in (QEvent.Type.ParentChange, QEvent.Type.Close) or self._closed:
            return False
        if kind == QEvent.Type.ParentChange and (above := watched.parent()) is not None:
            while above is not None:  # watch all the way up, to hear the window close
                above.installEventFilter(self)
                if isinstance(above, QDockWidget) and self._dock is None:
                    self._dock = above
                    self._docked.start()
                above = above.parent()
        elif isinstance(watched, QMainWindow) or watched is self.parent():
            self._closed = True
            self._closing(kind == QEvent.Type.Close)
        return False

    def _window(self) -> QMainWindow | None:
        """That in which the dock sits."""
        if self._closed or self._dock is None or self._dock.isFloating():
            return None
        return window if isinstance(window := self._dock.parent(), QMainWindow) else None

    def _settle(self) -> None:
        if (window := self._window()) is None or (dock := self._dock) is None:
            return
        for other in window.findChildren(Dock):
            is_earlier = other is not self and not other._docked.isActive()
            beside = other._dock if is_earlier and other._window() else None
            if beside and beside not in window.tabifiedDockWidgets(dock):
                window.tabifyDockWidget(beside, dock)
                dock.raise_()
        if self._wide:
            dock.visibilityChanged.connect(self._resize)
            self._resize(not dock.visibleRegion().isEmpty())

    def _resize(self, in_front: bool) -> None:
        if (window := self._window()) is None or self._dock is None:
            return
        if in_front != bool(self._usual_width):
            width = self._usual_width or self._dock.width() + window.centralWidget().width()
            self._usual_width = self._dock.width() if in_front else 0
            window.resizeDocks([self._dock], [width], Qt.Orientation.Horizontal)

"""Pages of droplets to mark with what they hold, the most doubtful first."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QAbstractItemView, QListView, QListWidget, QListWidgetItem, QWidget

from napari_droptrack.gui.common.parts import button, column, row
from napari_droptrack.gui.common.runner import guarded
from napari_droptrack.gui.shapes.layers import frames_of
from napari_droptrack.gui.shapes.workspace import Workspace
from napari_droptrack.results.edits import marks
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

PAGE = 20
SIDE = 74  # px on the screen
COUNTS = range(5)  # with a button each; the keys go to 9


def to_mark(result: "PictureResult") -> pd.DataFrame:
    """One sighting of each unmarked droplet. Sure ones that hold something come in between, since
    a lesson needs both sorts.
    """
    rows = result.sightings[result.sightings.counted]
    if "track" in rows:
        along = rows.groupby("track")
        rows = rows[along.cumcount() == along.track.transform("size") // 2]
    rows = rows[~rows.droplet.isin(marks(result.edits))]
    rows = rows.sort_values("inner_doubt", ascending=False, kind="stable")
    turn = rows.groupby(rows.inner_count > 0).cumcount()
    return rows.iloc[np.argsort(turn.to_numpy(), kind="stable")]


def thumbnail(picture: np.ndarray, droplet: Any) -> QPixmap:
    """Stretched to the droplet's own contrast, or a faint cell would not show."""
    reach = 0.56 * droplet.length_px
    top, left = (max(round(middle - reach), 0) for middle in (droplet.y_px, droplet.x_px))
    crop = picture[top : top + round(2 * reach) + 1, left : left + round(2 * reach) + 1]
    grey = np.nan_to_num(np.atleast_3d(crop)[..., :3].mean(axis=2))
    quarter = min(grey.shape) // 4
    inner = grey[quarter : len(grey) - quarter, quarter : grey.shape[1] - quarter]
    span = max(1.3 * grey.std(), np.abs(inner - np.median(inner)).max()) or 1
    shown = np.clip(140 + 115 * (grey - np.median(inner)) / span, 0, 255).astype(
        np.uint8, order="C"
    )
    image = QImage(
        shown.tobytes(), *shown.shape[::-1], shown.shape[1], QImage.Format.Format_Grayscale8
    )
    smoothly = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    return QPixmap.fromImage(image.scaled(SIDE, SIDE, *smoothly))


class _Pictures(QListWidget):
    def __init__(self, mark: Any) -> None:
        super().__init__()
        self._mark = mark
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setMovement(QListView.Movement.Static)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setIconSize(QSize(SIDE, SIDE))
        self.setGridSize(QSize(SIDE + 6, SIDE + 22))
        self.setMinimumHeight(SIDE + 26)
        self.setToolTip("Select droplets, and type or press how many things they hold.")

    def keyPressEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        if event.text().isdecimal():
            self._mark(int(event.text()))
        else:
            super().keyPressEvent(event)


class Gallery(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self._page = np.empty(0, int)  # droplet ids
        self._of: Any = None  # the store that they are in
        self.pictures = _Pictures(self.mark)
        self.pictures.itemClicked.connect(lambda _: space.select(self._chosen, reveal=True))
        counts = (
            button(str(n), f"The selected droplets hold {n}.", partial(self.mark, n))
            for n in COUNTS
        )
        accept = button(
            "All right, next", "Mark this page as it stands, and show more.", self.accept
        )
        column(self.pictures, row("Holds", *counts, accept), parent=self)
        space.changed.connect(self._refresh)

    def showEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        super().showEvent(event)
        self._refresh()

    @property
    def _chosen(self) -> np.ndarray:
        return self._page[[self.pictures.row(item) for item in self.pictures.selectedItems()]]

    @guarded
    def _refresh(self) -> None:
        if (result := self._space.state.result) is None:
            self.pictures.clear()
            self._page, self._of = np.empty(0, int), None
        if result is None or not self.isVisible():
            return
        counts = result.sightings.set_index("droplet").inner_count.reindex(self._page)
        if result.findings.store is not self._of or counts.isna().any():
            self._turn_page(result)
            return
        marked = marks(result.edits)
        for index, (droplet, count) in enumerate(counts.items()):
            self.pictures.item(index).setText(f"{count} ✓" if droplet in marked else f"{count}?")

    def _turn_page(self, result: "PictureResult") -> None:
        rows = to_mark(result)[:PAGE]
        read = frames_of(self._space.state.layer, result.settings.axis_choice).read
        icons: dict[int, QIcon] = {}
        for frame, own in rows.groupby("frame"):
            picture = read(frame)
            icons |= {one.droplet: QIcon(thumbnail(picture, one)) for one in own.itertuples()}
        self.pictures.clear()
        for droplet in rows.droplet:
            QListWidgetItem(icons[droplet], "", self.pictures)
        self._page = rows.droplet.to_numpy()
        self._of = result.findings.store
        self._refresh()

    @guarded
    def mark(self, count: int) -> None:
        """Those selected here, or else on the canvas."""
        chosen = self._chosen if len(self._chosen) else self._space.state.selected
        if len(chosen) == 0:
            raise InputError("Select droplets first, here or on the picture.")
        self._space.correct(lambda result: result.with_counts(dict.fromkeys(chosen, count)))
        self.pictures.clearSelection()

    @guarded
    def accept(self) -> None:
        table = self._space.require().sightings
        page = table[table.droplet.isin(self._page)]

        def as_it_stands(result: "PictureResult") -> "PictureResult":
            return result.with_counts(dict(zip(page.droplet, page.inner_count, strict=True)))

        self._space.correct(as_it_stands)
        self._of = None
        if not self.runner.busy:
            self._refresh()

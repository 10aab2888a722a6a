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
from napari_droptrack.gui.shapes.workspace import PictureWorkspace
from napari_droptrack.results.edits import marks
from napari_droptrack.support.errors import InputError

if TYPE_CHECKING:
    from napari_droptrack.results.pictures.result import PictureResult

DROPLETS_PER_PAGE = 20
THUMBNAIL_PX = 74


def to_mark(result: "PictureResult") -> pd.DataFrame:
    """Return one sighting of each unmarked droplet, the most doubtful first.

    Empty and filled droplets alternate, since fine-tuning needs examples of both.
    """
    rows = result.sightings[result.sightings.counted]
    if "track" in rows:
        tracks = rows.groupby("track")
        is_middle = tracks.cumcount() == tracks.track.transform("size") // 2
        rows = rows[is_middle]
    rows = rows[~rows.droplet.isin(marks(result.edits))]
    rows = rows.sort_values("inner_doubt", ascending=False, kind="stable")
    rank_in_group = rows.groupby(rows.inner_count > 0).cumcount()
    return rows.iloc[np.argsort(rank_in_group.to_numpy(), kind="stable")]


def thumbnail(picture: np.ndarray, droplet: Any) -> QPixmap:
    """Crop a droplet and stretch its contrast, without which a faint cell would not show."""
    reach = 0.56 * droplet.length_px
    top, left = (max(round(middle - reach), 0) for middle in (droplet.y_px, droplet.x_px))
    crop = picture[top : top + round(2 * reach) + 1, left : left + round(2 * reach) + 1]
    grey = np.nan_to_num(np.atleast_3d(crop)[..., :3].mean(axis=2))
    quarter = min(grey.shape) // 4
    inner = grey[quarter : len(grey) - quarter, quarter : grey.shape[1] - quarter]
    span = max(1.3 * grey.std(), np.abs(inner - np.median(inner)).max()) or 1
    stretched = 140 + 115 * (grey - np.median(inner)) / span
    pixels = np.clip(stretched, 0, 255).astype(np.uint8).tobytes()
    height, width = grey.shape
    image = QImage(pixels, width, height, width, QImage.Format.Format_Grayscale8)
    scaled = image.scaled(
        THUMBNAIL_PX,
        THUMBNAIL_PX,
        Qt.AspectRatioMode.KeepAspectRatio,
        Qt.TransformationMode.SmoothTransformation,
    )
    return QPixmap.fromImage(scaled)


class _Pictures(QListWidget):
    def __init__(self, mark: Any) -> None:
        super().__init__()
        self._mark = mark
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setMovement(QListView.Movement.Static)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setIconSize(QSize(THUMBNAIL_PX, THUMBNAIL_PX))
        self.setGridSize(QSize(THUMBNAIL_PX + 6, THUMBNAIL_PX + 22))
        self.setMinimumHeight(THUMBNAIL_PX + 26)
        self.setToolTip("Select droplets, and type or press how many things they hold.")

    def keyPressEvent(self, event: Any) -> None:  # noqa: N802 - Qt's name
        if event.text().isdecimal():
            self._mark(int(event.text()))
        else:
            super().keyPressEvent(event)


class Gallery(QWidget):
    def __init__(self, space: PictureWorkspace) -> None:
        super().__init__()
        self._space = space
        self.runner = space.runner
        self._page = np.empty(0, int)  # droplet ids
        self._store: Any = None  # the store of outlines to which those ids belong
        self.pictures = _Pictures(self.mark)
        self.pictures.itemClicked.connect(lambda _: space.select(self._chosen, reveal=True))
        counts = (
            button(str(n), f"The selected droplets hold {n}.", partial(self.mark, n))
            for n in range(5)  # the keys go up to 9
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
        result = self._space.state.result
        if result is None:
            self.pictures.clear()
            self._page, self._store = np.empty(0, int), None
        if result is None or not self.isVisible():
            return
        counts = result.sightings.set_index("droplet").inner_count.reindex(self._page)
        if result.findings.store is not self._store or counts.isna().any():
            self._turn_page(result)
            return
        marked = marks(result.edits)
        for index, (droplet, count) in enumerate(counts.items()):
            self.pictures.item(index).setText(f"{count} ✓" if droplet in marked else f"{count}?")

    def _turn_page(self, result: "PictureResult") -> None:
        rows = to_mark(result)[:DROPLETS_PER_PAGE]
        read = self._space.frames_of(result).read
        icons: dict[int, QIcon] = {}
        for frame, on_frame in rows.groupby("frame"):
            picture = read(frame)
            for sighting in on_frame.itertuples():
                icons[sighting.droplet] = QIcon(thumbnail(picture, sighting))
        self.pictures.clear()
        for droplet in rows.droplet:
            QListWidgetItem(icons[droplet], "", self.pictures)
        self._page = rows.droplet.to_numpy()
        self._store = result.findings.store
        self._refresh()

    @guarded
    def mark(self, count: int) -> None:
        """Mark the droplets selected here, or else on the canvas, as holding `count` things."""
        chosen = self._chosen if len(self._chosen) else self._space.state.selected
        if len(chosen) == 0:
            raise InputError("Select droplets first, here or on the picture.")
        self._space.correct(lambda result: result.with_counts(dict.fromkeys(chosen, count)))
        self.pictures.clearSelection()

    @guarded
    def accept(self) -> None:
        """Mark every droplet of this page with the count that it shows, and turn the page."""
        table = self._space.require().sightings
        page = table[table.droplet.isin(self._page)]
        counts = dict(zip(page.droplet, page.inner_count, strict=True))
        self._space.correct(lambda result: result.with_counts(counts))
        self._store = None
        if not self.runner.busy:
            self._refresh()

"""The Events tab: every breakup and coalescence. A click on one shows it in the view."""

from typing import Any

import pandas as pd
from qtpy.QtWidgets import QLabel, QWidget

from napari_droptrack.gui.common.parts import TextTable, column
from napari_droptrack.gui.volumes.workspace import FieldWorkspace
from napari_droptrack.support.units import several


class Events(QWidget):
    def __init__(self, space: FieldWorkspace) -> None:
        super().__init__()
        self._space = space
        self.summary = QLabel(wordWrap=True)
        self.list = TextTable()
        column(self.summary, self.list, parent=self)
        self.list.currentItemChanged.connect(self._item_chosen)
        self.list.itemClicked.connect(self._item_chosen)
        space.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        run = self._space.state.result
        self.list.clear()
        if run is None:
            self.summary.setText("Breakups and coalescences will be listed here.")
            return
        events = run.events
        breakups = int((events.event == "breakup").sum())
        text = f"{several(breakups, 'breakup')}, {several(len(events) - breakups, 'coalescence')}."
        self.summary.setText(f"{text} Click one to see it." if len(events) else text)
        unit = run.source.time_unit
        columns = {
            f"Time ({unit})" if unit else "Time": [f"{time:.5g}" for time in events.time],
            "Event": events.event.tolist(),
            "Tracks": [_tracks_in_words(event) for event in events.itertuples()],
        }
        self.list.display(pd.DataFrame(columns))

    def _item_chosen(self, item: Any) -> None:
        if item is not None and self._space.state.result is not None:
            self.go_to(self.list.indexOfTopLevelItem(item))

    def go_to(self, index: int) -> None:
        """Show the time just after an event, and select its drops then and one step before."""
        run = self._space.require()
        event = run.events.iloc[index]
        table = run.table
        parties = table[table.track.isin([event.whole, event.part_1, event.part_2])]
        around = parties[parties.frame.between(event.frame - 1, event.frame)]
        self._space.select(around.droplet)
        if len(around):
            self._space.reveal(around.iloc[-1])
        if not self._space.runner.busy:
            self._space.runner.say(
                f"{event.event.capitalize()}: tracks {_tracks_in_words(event)}. "
                "Step back once to see the time before it."
            )


def _tracks_in_words(event: Any) -> str:
    parts = f"{event.part_1} + {event.part_2}"
    return f"{event.whole} → {parts}" if event.event == "breakup" else f"{parts} → {event.whole}"

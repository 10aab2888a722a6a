"""Which drops of a run of fields are one drop, and where they break up or coalesce."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.tracking.events import Drops
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.links import Links, find_links
from napari_droptrack.tracking.space import Box
from napari_droptrack.volumes.geometry import PLANAR, Geometry, turn_of


class _Chart(NamedTuple):
    """Coordinates in which each pair of cyclic sides is a shift along one axis.

    Those of a cyclic sector are cylindrical: the height, the radius, and the arc at `arc_radius`.
    """

    periods: np.ndarray  # 0 along an axis that does not repeat
    origin: np.ndarray | None = None
    frame: np.ndarray | None = None  # its rows are the sector's axis and two directions across it
    arc_radius: float = 1

    @classmethod
    def of(cls, geometry: Geometry, places: np.ndarray) -> "_Chart":
        for step in geometry.cyclic:
            turn = turn_of(step)
            if turn is not None and len(places):
                origin, *_ = np.linalg.lstsq(np.eye(3) - step[:3, :3], step[:3, 3], rcond=1e-3)
                _, _, frame = np.linalg.svd(turn[None])
                radius = np.linalg.norm((places - origin) @ frame[1:].T, axis=1).mean() or 1
                periods = [geometry.periods @ np.abs(frame[0]), 0, np.linalg.norm(turn) * radius]
                return cls(np.array(periods), origin, frame, radius)
        return cls(geometry.periods)

    def forward(self, places: np.ndarray) -> np.ndarray:
        if self.frame is None:
            return places
        height, u, v = self.frame @ (places - self.origin).T
        return np.column_stack([height, np.hypot(u, v), np.arctan2(v, u) * self.arc_radius])

    def back(self, coordinates: np.ndarray) -> np.ndarray:
        if self.frame is None:
            return coordinates
        height, radius, arc = coordinates.T
        across = radius * np.exp(1j * arc / self.arc_radius)
        return np.column_stack([height, across.real, across.imag]) @ self.frame + self.origin


def link_drops(
    table: pd.DataFrame, times: np.ndarray, bounds: np.ndarray, cell: float, geometry: Geometry
) -> Links:
    """The tracks and events of a run. They do not depend on its units of length and time.

    Args:
        table: A row per drop and frame, in order of frame.
        times: Of each frame.
        bounds: The domain's lowest and highest corners, as z, y, x.
        cell: The size of a typical cell.
        geometry: With any cyclic sides and axis.
    """
    dimensions = 2 if geometry.kind == PLANAR else 3
    places = table[["z", "y", "x"]]
    positions = places.to_numpy(float)
    if axis := geometry.axis:  # Rings are told apart by their sections.
        positions = positions - np.outer(table.ring_radius, axis.normal)
    chart = _Chart.of(geometry, positions)
    positions = chart.forward(positions)
    low, high = bounds
    if chart.frame is not None:
        low, high = positions.min(axis=0) - cell, positions.max(axis=0) + cell
    is_periodic = chart.periods > 0
    frames = table.frame.to_numpy(int)
    usual_step = np.median(np.diff(times)) if len(times) > 1 else 1
    # The linker is shared with movies. It gets lengths in cells and times in usual steps. No frame
    # repeats another, and all drops may take part in events.
    drops = Drops(
        position=(positions - low) / cell,
        radius=table.diameter.to_numpy(float) / 2 / cell,
        cut=table.border.to_numpy(bool),
        droplet=table.droplet.to_numpy(),
        frame=frames,
        time=(times[frames] - times[0]) / usual_step,
        exposure=frames,
        length=table.length.to_numpy(float) / cell,
        volume=(table.volume * table.copies).to_numpy(float) / cell**dimensions,
        necked=np.zeros(len(table), bool),
        eligible=np.ones(len(table), bool),
    )
    size = np.where(is_periodic, chart.periods, np.maximum(high - low, cell)) / cell
    # Nothing leaves a 2-D field across its plane, which the linker knows as a periodic axis.
    is_periodic |= np.arange(3) == geometry.flat_axis
    box = Box(tuple(size), tuple(is_periodic.tolist()))
    track = link(drops.frame, drops.time, drops.sightings, box)
    return find_links(drops, track, box, places, exact=True)  # a solver's volumes are exact


def unwrapped(drops: pd.DataFrame, geometry: Geometry) -> np.ndarray:
    """The drops' centres, with no jump where a track leaves through a cyclic side."""
    places = drops[["z", "y", "x"]].to_numpy(float)
    chart = _Chart.of(geometry, places)
    coordinates = pd.DataFrame(chart.forward(places), drops.index)
    steps = coordinates.groupby(drops.track).diff().fillna(0)
    laps = (steps / np.where(chart.periods > 0, chart.periods, np.inf)).round()
    return chart.back((coordinates - laps.groupby(drops.track).cumsum() * chart.periods).to_numpy())

"""Measure an attached drop on the next frame of a movie, starting from its last outline.

That is several times quicker than to recognise it. Points are complex, x + iy.
"""

import numpy as np

from napari_droptrack.segmentation.attached.closing import Attached, Rig, closed
from napari_droptrack.segmentation.attached.silhouette import (
    Levels,
    on_half_level,
    outward_of,
    values_at,
)

MAX_MOVE_PX = 2.5  # a drop that moves further is recognised anew
MIN_SHARE_FOUND = 0.98  # of its points, which must find an edge so near
MIN_CONTRAST = 0.3  # of an edge, as a share of the picture's
MAX_CHANGE = 0.15  # of the brightness at an anchor, likewise: a shift of about a third of a pixel


def anchors_of(drop: Attached) -> np.ndarray:
    """Points on the edges of the rig, whose brightness changes if that moves or is wetted."""
    needle, surface = drop.rig[:2]
    anchors = []
    if needle:
        anchors += [drop.sides[0][-10:], drop.sides[-1][:10]]
    if surface:
        first, last = drop.attachment.base
        beyond = np.linspace(0.6, 0.8, 10)
        anchors.append((first + last) / 2 + (last - first) * np.append(-beyond, beyond))
    return np.concatenate(anchors)


class Follower:
    """Follows the drops that one frame showed, for as long as their rig stays as it was."""

    def __init__(self, drops: list[Attached], grey: np.ndarray, levels: Levels) -> None:
        self.drops = drops
        self._levels = levels
        self._anchors = np.concatenate([anchors_of(drop) for drop in drops])
        self._brightness = values_at(grey, self._anchors)

    def step(self, grey: np.ndarray) -> list[Attached]:
        """The drops on this frame, or none if any of them is lost."""
        contrast = self._levels.light - self._levels.dark
        changes = (values_at(grey, self._anchors) - self._brightness).reshape(-1, 10).mean(axis=1)
        if np.abs(changes).max() > MAX_CHANGE * contrast:
            return []
        drops = list(filter(None, (self._followed(drop, grey) for drop in self.drops)))
        if len(drops) < len(self.drops):
            return []
        self.drops = drops
        return drops

    def _followed(self, drop: Attached, grey: np.ndarray) -> Attached | None:
        sides = [self._moved(side, drop.rig, grey) for side in drop.sides]
        found = [side for side in sides if side is not None]
        return closed(found, drop.rig) if len(found) == len(sides) else None

    def _moved(self, side: np.ndarray, rig: Rig, grey: np.ndarray) -> np.ndarray | None:
        dark, light, _ = self._levels
        is_clear = rig.foot.to_frame(side).imag > rig.clearance_px + rig.blur_px
        before, outward = side[is_clear], outward_of(side)[is_clear]
        after, _ = on_half_level(grey, before, outward, rig.blur_px)
        after, outside = on_half_level(grey, after, outward, rig.blur_px)
        is_found = np.abs(after - before) < MAX_MOVE_PX
        is_found &= outside - values_at(grey, after) > MIN_CONTRAST * (light - dark) / 2
        return after[is_found] if is_found.sum() > MIN_SHARE_FOUND * len(after) else None

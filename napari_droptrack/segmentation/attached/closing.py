"""Close a drop's free edge at its needle or its surface. Points are complex, x + iy."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.lines import Line
from napari_droptrack.physics.attached import Attachment
from napari_droptrack.physics.contact import local_contact
from napari_droptrack.segmentation.attached.needles import Needle
from napari_droptrack.segmentation.attached.silhouette import evenly
from napari_droptrack.segmentation.attached.surfaces import Surface

MIN_POINTS = 20  # of a free edge
NEAR_PX = 3.0  # what lies this near to a drop, or to its surface, is a part of it


class Rig(NamedTuple):
    """What holds a drop. In a movie it serves the next frame too."""

    needle: Needle | None
    surface: Surface | None
    blur_px: float
    clearance_px: float  # nearer to the surface, the edge is extrapolated and not seen
    is_plain: bool = True  # that is no guess, and the edge was traced nearly all the way to it

    @property
    def foot(self) -> Line:
        """The line on which the drop stands, or from which it hangs."""
        if self.surface:
            return self.surface.baseline
        assert self.needle is not None
        return Line.through(*self.needle.mouth)


class Attached(NamedTuple):
    sides: list[np.ndarray]  # the free edge, in two halves if a needle feeds a sessile drop
    outline: np.ndarray  # (POINTS, 2), as y and x
    rig: Rig
    attachment: Attachment

    @property
    def area(self) -> float:
        return geometry.chord_area(np.concatenate(self.sides))

    @property
    def is_on_lower_edge(self) -> bool:
        return self.rig.surface is not None and self.rig.surface.is_lower_edge

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies in this drop or under its surface."""
        depths = geometry.signed_depth(self.outline[None, ::4], geometry.to_points(points)[None])[0]
        if self.rig.surface:
            depths = np.maximum(depths, -self.rig.surface.baseline.to_frame(points).imag)
        return depths > -NEAR_PX


def closed(sides: list[np.ndarray], rig: Rig) -> Attached | None:
    """The drop that has this free edge, or None if that does not reach its rig."""
    sides = [side[rig.foot.to_frame(side).imag > max(rig.clearance_px, 0.5)] for side in sides]
    if min(map(len, sides)) < MIN_POINTS:
        return None
    attachment = Attachment()
    if rig.surface:
        line = rig.surface.baseline
        ends = [line.to_frame(sides[-1][::-1]), line.to_frame(sides[0])]
        first, last = (local_contact(end, 1 / len(sides)) for end in ends)
        if first is None or last is None or last.point - first.point < NEAR_PX:
            return None
        sides[-1] = np.append(sides[-1], line.to_picture(first.path_to(ends[0][0])[::-1]))
        sides[0] = np.append(line.to_picture(last.path_to(ends[1][0])), sides[0])
        attachment = Attachment(
            base_first=sides[-1][-1],
            base_last=sides[0][0],
            rise_first=first.direction * line.along,
            rise_last=last.direction * line.along,
            rise_error=max(first.error, last.error),
            baseline_error=rig.surface.error_px,
            clearance=rig.clearance_px,
        )
    if rig.needle:
        (first, last), width = rig.needle
        sides[0] = np.append(sides[0], first)
        sides[-1] = np.append(last, sides[-1])
        attachment = attachment._replace(mouth_first=first, mouth_last=last, needle_px=width)
    sides = [evenly(side) for side in sides]
    return Attached(sides, _stored(sides), rig, attachment)


def _stored(sides: list[np.ndarray]) -> np.ndarray:
    """The closed outline. Each of its points is a local fit to those that it stands for."""
    window = max(2 * sum(map(len, sides)) // geometry.POINTS | 1, 5)
    weights, half = signal.savgol_coeffs(window, 2), window // 2
    smooth = [side.copy() for side in sides]
    for side in smooth:
        side[half:-half] = np.convolve(side, weights, "valid")
    outline = geometry.to_complex(
        geometry.resample([geometry.to_points(np.concatenate(smooth))])[0]
    )
    corners = np.array([side[end] for side in sides for end in (0, -1)])
    outline[np.abs(outline - corners[:, None]).argmin(axis=1)] = corners
    return geometry.to_points(outline)

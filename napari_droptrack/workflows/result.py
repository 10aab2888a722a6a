"""The droplets of one input. A result never changes: filters and corrections give a new one."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_droptrack.errors import InputError
from napari_droptrack.io.models import load_shape_model
from napari_droptrack.kinds import decision
from napari_droptrack.kinds.fixtures import CONTRASTS
from napari_droptrack.measures.droplets import volume
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.progress import finish
from napari_droptrack.segmentation.found import Found
from napari_droptrack.shape import fourier
from napari_droptrack.shape.model import ShapeModel
from napari_droptrack.workflows import summary
from napari_droptrack.workflows.filtering import filtered
from napari_droptrack.workflows.following import Followed, Links, follow
from napari_droptrack.workflows.settings import SEGMENTING, TRACKING, AnalysisSettings
from napari_droptrack.workflows.source import Source
from napari_droptrack.workflows.tabulate import Collector, describing, nests

_FIRST = [
    "frame",
    "droplet",
    "y_px",
    "x_px",
    "diameter_px",
    "border",
    "inside",
    "z1",
    "z2",
    "shape_error",
    "kind",
    "counted",
]
_INTERNAL = ["deleted", "clock", "picture", "fit_chance", "held", *CONTRASTS]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    source: Source
    settings: AnalysisSettings
    store: ContourStore
    found: pd.DataFrame  # every outline, before filters and deletions, in order of frame
    nests: np.ndarray  # rows of (outer, inner) ids
    model: ShapeModel
    links: Links | None = None  # of the kept outlines, if they need not be worked out again

    def __repr__(self) -> str:
        return f"<Result of {self.source.name}: {len(self.kept)} outlines>"

    @cached_property
    def calibration(self) -> Calibration:
        return self.source.calibrated(self.settings)

    @cached_property
    def kept(self) -> pd.DataFrame:
        """The outlines that pass the filters, before tracking and units."""
        kept = filtered(self.found, self.nests, self.source, self.settings)
        return kept.assign(
            volume_px3=volume(kept.diameter_px.to_numpy(), *self.source.channel(self.settings))
        )

    @cached_property
    def followed(self) -> Followed | None:
        is_tracked = self.source.is_movie and self.settings.track
        return follow(self.kept, self.source, self.settings, self.links) if is_tracked else None

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """The kept outlines, each with its `kind` and whether it is `counted`."""
        if self.followed is not None:
            return self.followed.sightings
        kinds = decision.of_outlines(self.kept, len(self.source.stills), self.source.area)
        return decision.with_kinds(self.kept, kinds, self.settings.count_satellites)

    def _with_units(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**self.calibration.calibrated(table)).drop(
            columns=_INTERNAL, errors="ignore"
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """droplets.csv: a row per droplet per frame."""
        table = self.sightings[_FIRST + [name for name in self.sightings if name not in _FIRST]]
        if self.source.stills:
            table = table.assign(file=np.array(self.source.stills)[table.frame])
        if self.calibration.fps:
            table = table.assign(time_s=self.times[table.frame])
        return self._with_units(table)

    @property
    def times(self) -> np.ndarray:
        """Each frame's time: in seconds if the rate is known, and otherwise in frames."""
        by_picture = self.settings.fps_counts == "pictures"
        frames = self.source.clock(self.settings) if by_picture else np.arange(self.source.frames)
        return frames / (self.calibration.fps or 1)

    def _require_tracks(self) -> Followed:
        if self.followed is None:
            raise InputError(f"{self.source.name} has no tracks: it is not a tracked movie")
        return self.followed

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """tracks.csv: a row per droplet of a movie."""
        return self._with_units(self._require_tracks().tracks)

    @cached_property
    def events(self) -> pd.DataFrame:
        """events.csv: a row per breakup or coalescence."""
        events = self._with_units(self._require_tracks().events)
        seconds = {"time_s": self.times[events.frame.astype(int)]} if self.calibration.fps else {}
        return events.assign(**seconds)

    @cached_property
    def population(self) -> pd.DataFrame:
        """Each counted droplet once, with the `weight` that corrects for the picture's edge."""
        return self._with_units(summary.population(self))

    @cached_property
    def summary(self) -> dict[str, Any]:
        return summary.summarise(self)

    @cached_property
    def stills(self) -> pd.DataFrame:
        """stills.csv: a row of figures for each picture of a folder."""
        if not self.source.stills:
            raise InputError(f"{self.source.name} is not a folder of stills")
        return self._with_units(summary.per_still(self))

    def rows(self, frame: int) -> slice:
        """The rows of `table` that belong to a frame."""
        return slice(*np.searchsorted(self.kept.frame.to_numpy(), [frame, frame + 1]).tolist())

    @property
    def contours(self) -> np.ndarray:
        """(N, 200, 2) float32, y and x in pixels, in the order of `table`."""
        return self.outlines()

    def outlines(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        return self.store[self.kept.droplet.to_numpy()[rows]]

    def descriptors(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """(N, 2n + 1) complex: c₋ₙ … cₙ of x + iy, in pixels."""
        return fourier.descriptors(self.outlines(rows).astype(float), self.settings.harmonics)

    def fourier(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The outlines rebuilt from their descriptors."""
        return fourier.outlines(self.descriptors(rows)).astype(np.float32)

    def reconstruct(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The outlines rebuilt from z1, z2 and each droplet's pose."""
        names = ["z1", "z2", "angle_rad", "phase_rad", "diameter_px", "y_px", "x_px"]
        values = np.column_stack([self.kept[name].to_numpy()[rows] for name in names])
        parts = []
        for batch in np.array_split(values, len(values) // 4096 + 1):
            unit = self.model.rebuild(batch[:, :2], batch[:, 2], batch[:, 3])
            sized = unit * batch[:, 4, None, None] / 2 / self.calibration.squaring
            parts.append((sized + batch[:, None, 5:]).astype(np.float32))
        return np.concatenate(parts)

    def with_settings(self, **changes: Any) -> "Result":
        """Change filters, calibration, tracking or the shape model without segmenting again."""
        settings = self.settings.changed(**changes)
        if fixed := [n for n in SEGMENTING if getattr(settings, n) != getattr(self.settings, n)]:
            raise InputError(f"to change {', '.join(fixed)}, analyse the pictures again")
        self.source.channel(settings)
        if settings == replace(self.settings, harmonics=settings.harmonics):
            return self._relabelled(settings=settings)
        same_tracks = all(getattr(settings, n) == getattr(self.settings, n) for n in TRACKING)
        known = self.followed if same_tracks else None
        result = replace(self, settings=settings, links=known.links if known else None)
        if settings.shape_model != self.settings.shape_model:
            result = replace(result, model=load_shape_model(settings.shape_model))
        elif result.calibration.aspect == self.calibration.aspect:
            return result
        found = finish(describing(self.found, self.store, result.calibration, result.model))
        return replace(result, found=found)

    def moved_to(self, path: Path | None) -> "Result":
        """The same droplets, with their pictures in another place."""
        return self._relabelled(source=replace(self.source, path=str(path) if path else None))

    def _relabelled(self, **changes: Any) -> "Result":
        """For changes under which every table that is already worked out still holds."""
        result = copy(self)
        vars(result).update(changes)
        return result

    def without(self, droplets: Iterable[int]) -> "Result":
        """Delete false droplets, by id."""
        ids = np.array(list(droplets))
        if ids.dtype == bool or not np.isin(ids, self.found.droplet).all():
            raise InputError("give ids from the table's droplet column")
        deleted = self.found.deleted | self.found.droplet.isin(ids)
        return replace(self, found=self.found.assign(deleted=deleted), links=None)

    def adding(self, frame: int, outline: np.ndarray, picture: np.ndarray) -> "Result":
        """Add a missed droplet. `picture` is that frame, for its edge and brightness."""
        if not 0 <= frame < self.source.frames:
            raise InputError(f"there is no frame {frame} among {self.source.frames}")
        cut = geometry.checked([geometry.clip(geometry.checked([outline])[0], picture.shape)])
        collector = Collector(self.store)
        collector.add(frame, Found.certain(cut), picture)
        new = finish(describing(collector.table, self.store, self.calibration, self.model))
        found = pd.concat([self.found, new.assign(added=True)])
        found = found.sort_values("frame", kind="stable", ignore_index=True)
        pairs = nests(found[found.frame == frame], self.store)
        own = pairs[(pairs == new.droplet[0]).any(axis=1)]
        return replace(self, found=found, nests=np.vstack([self.nests, own]), links=None)

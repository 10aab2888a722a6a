"""What the networks learn from: tiles and crops of a rendered scene, with their truth.

The tracer learns from the finder's own proposals, mistakes included, and from jittered truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import FIELD
from napari_droptrack.segmentation.pyramid import (
    Pyramid,
    crop_grid,
    crops,
    from_level,
    to_level,
    values_at,
)
from napari_droptrack.simulate.scenes import Scene

TILE = 96
CROPS_PER_TILE = 6
LEVEL_SHARES = (0.44, 0.3, 0.13, 0.08, 0.05)
AT_DROPS = 0.4  # the chance that a tile is cut around one, in a scene that has any
AT_DECOYS = 0.3  # likewise


@dataclass(frozen=True)
class Example:
    """A scene, turned and exposed anew, and one tile from one level of it."""

    scene: Scene
    pyramid: Pyramid
    level: int
    corner: np.ndarray

    @classmethod
    def draw(cls, scene: Scene, rng: Generator) -> "Example":
        scene = _turned_and_cut(scene, rng)
        tones = np.linspace(0, 1, 256, dtype=np.float32) ** float(np.exp(rng.normal(0, 0.2)))
        pyramid = Pyramid(tones[np.ascontiguousarray(scene.picture)])
        # In a larger picture, something else often sets the range of brightness.
        pyramid.span /= min(1, float(np.exp(rng.uniform(-0.9, 1))))
        aim = _aim(scene, rng)
        level = (
            rng.choice(len(LEVEL_SHARES), p=LEVEL_SHARES)
            if aim is None
            else finder_grid.level_for(aim[2])
        )
        level = min(int(level), len(pyramid.levels) - 1)
        slack = np.maximum(np.array(pyramid.levels[level].shape) - TILE, 0)
        corner = rng.integers(slack + 1)
        if aim is not None:
            corner = (to_level(aim[:2], level) - rng.uniform(10, TILE - 10, 2)).clip(0, slack)
        return cls(scene, pyramid, level, corner.astype(int))

    def tile(self) -> tuple[Tensor, np.ndarray, np.ndarray]:
        y, x = self.corner
        tile = torch.zeros(2, TILE, TILE)
        rows = slice(y, y + TILE)
        columns = slice(x, x + TILE)
        self.pyramid.tile(self.level, rows, columns, tile.numpy())
        pixels = self.pyramid.levels[self.level][rows, columns]
        outlines = to_level(self.scene.outlines, self.level) - self.corner
        drops, clarity, _ = _visible(outlines, self.scene.clarity, pixels.shape)
        if self.level:  # what only the finer levels can see is not asked of this one
            clarity = clarity * np.clip(np.exp(drops[:, 2]) - 1.6, 0, 1)
        target, weight = finder_grid.encode(drops, clarity, TILE)
        if (unknown := self.scene.unknown) is not None:
            cells = finder_grid.centres(*np.indices(target.shape[1:])) + self.corner
            weight[0] *= (target[0] > 0) | ~values_at(unknown, from_level(cells, self.level))
        drops_shown = (target[0] * weight[0]).sum() / 2.5
        # A picture of one drop matters as much to its owner as a picture of a hundred.
        return tile, target, weight * max(np.sqrt(20 / (5 + drops_shown)), 1)

    def crops(
        self, output: np.ndarray, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Crops, the true depth in each, and rows of (is a drop, dark edge, weight of depth)."""
        drops, clarity, index = _visible(
            self.scene.outlines, self.scene.clarity, self.pyramid.shape
        )
        around = self._proposals(output, drops, clarity, rng)
        depth = np.zeros((len(around), FIELD**2))
        truth = np.zeros((len(around), 3))
        if len(drops):
            mismatch = ellipses.mismatch(drops, around[:, None])
            match = (mismatch + 0.15 * (1 - clarity)).argmin(axis=1)
            mismatch = mismatch[np.arange(len(around)), match]
            truth[:, 0] = clarity[match] * np.clip((0.55 - mismatch) / 0.2, 0, 1)
            truth[:, 1] = self.scene.dark_edge[index[match]]
            truth[:, 2] = (clarity[match] > 0.2) * (mismatch < 0.5)
            outlines = ellipses.to_unit(around, self.scene.outlines[index[match]])
            depth = geometry.signed_depth(outlines, _FIELD_GRID)
        if (unknown := self.scene.unknown) is not None:
            known = (truth[:, 2] > 0) | ~values_at(unknown, around[:, :2])
            around, depth, truth = around[known], depth[known], truth[known]
        cut = crops([self.pyramid], np.zeros(len(around), int), around)
        return cut, depth.reshape(-1, FIELD, FIELD), truth

    def _proposals(
        self, output: np.ndarray, drops: np.ndarray, clarity: np.ndarray, rng: Generator
    ) -> np.ndarray:
        _, found, scores = finder_grid.decode(output[None], 0.06)
        found[:, :2] = from_level(found[:, :2] + self.corner, self.level)
        found[:, 2] += self.level * np.log(2)
        # The finder's mistakes teach the most.
        matches = ellipses.mismatch(drops, found[:, None]) < 0.45
        wrong = np.abs(scores - (matches * clarity).max(axis=1, initial=0))
        around = found[np.argsort(-rng.random(len(found)) * (0.25 + wrong))[: CROPS_PER_TILE // 2]]
        if self.level > 2 and rng.random() < 0.3:  # the picture's own frame is no drop
            frame = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.pyramid.shape
            around = np.vstack([around, ellipses.fit(frame) + rng.normal(0, 0.08, 5)])
        if clarity.any():
            true = rng.choice(drops, CROPS_PER_TILE - len(around), p=_odds(drops, clarity))
            jitter = rng.normal(size=true.shape) * rng.uniform(0.01, 0.13, (len(true), 1))
            jitter[:, :2] = (jitter[:, None, :2] @ ellipses.matrices(true))[:, 0]
            around = np.concatenate([around, true + jitter * [1, 1, 0.8, 0.7, 0.7]])
        return around


_FIELD_GRID = crop_grid(FIELD)


def _turned_and_cut(scene: Scene, rng: Generator) -> Scene:
    # What is unknown of a picture turns with it.
    picture = np.dstack([own for own in (scene.picture, scene.unknown) if own is not None])
    outlines = scene.outlines
    centres = scene.decoys[:, :2]
    for _ in range(rng.integers(4)):
        picture = np.rot90(picture)
        outlines, centres = (
            np.stack([len(picture) - 1 - points[..., 1], points[..., 0]], axis=-1)
            for points in (outlines, centres)
        )
    if rng.random() < 0.5:
        picture = picture.swapaxes(0, 1)
        outlines = outlines[:, ::-1, ::-1]
        centres = centres[:, ::-1]
    if rng.random() < 0.3:  # slits and close-ups, which one drop may nearly fill
        y, x = corner = rng.integers(70, size=2) * (rng.random(2) < 0.6)
        height, width = rng.integers(90, 280, 2)
        picture = picture[y : y + height, x : x + width]
        outlines = outlines - corner
        centres = centres - corner
    decoys = np.column_stack([centres, scene.decoys[:, 2]])
    unknown = None if scene.unknown is None else picture[..., 1] > 0
    return replace(
        scene, picture=picture[..., 0], outlines=outlines, decoys=decoys, unknown=unknown
    )


def _aim(scene: Scene, rng: Generator) -> np.ndarray | None:
    """The (y, x, radius) of something to cut a tile around, since chance seldom shows the rare."""
    if len(scene.decoys) and rng.random() < AT_DECOYS:
        return rng.choice(scene.decoys)
    if not scene.clarity.any() or rng.random() > AT_DROPS:
        return None
    drops = ellipses.fit(scene.outlines[:, ::2])
    y, x, log_radius = rng.choice(drops, p=_odds(drops, scene.clarity))[:3]
    return np.array([y, x, np.exp(log_radius)])


def _odds(drops: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """Large and stretched drops are few, and have the most to teach."""
    odds = clarity * np.exp(drops[:, 2]) * (1 + 4 * ellipses.stretch(drops))
    return odds / odds.sum()


def _visible(
    outlines: np.ndarray, clarity: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ellipses of the parts in view, their clarity (slivers have none), and their indices."""
    cut = geometry.clip(outlines, shape)
    share = geometry.signed_area(cut) / geometry.signed_area(outlines)
    index = np.flatnonzero(share > 0.05)
    return ellipses.fit(cut[index]), (clarity * np.clip((share - 0.1) / 0.15, 0, 1))[index], index

"""Training examples: augmented tiles and crops of a scene, with the targets for both networks.

The finder network proposes ellipses in a tile, and the tracer outlines a crop around each one.
The tracer learns from the finder's own proposals, mistakes included, and from jittered truth.
A drop's clarity, from 0 to 1, says how surely anyone would outline it, and is its target score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from napari_droptrack.outlines import ellipses, geometry
from napari_droptrack.outlines.ellipses import CENTRE, LOG_RADIUS
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import DEPTH_CELLS
from napari_droptrack.segmentation.networks.crops import crop_grid, crops
from napari_droptrack.segmentation.pyramid import Pyramid, from_level, to_level, values_at
from napari_droptrack.simulate.scenes import Scene

TILE_PX = 96
CROPS_PER_TILE = 6
CHANCE_OF_TILE_AT_DECOY = 0.3  # a decoy is something in a scene that only looks like a drop
CHANCE_OF_TILE_AT_DROP = 0.4
CHANCE_OF_LEVEL = (0.44, 0.3, 0.13, 0.08, 0.05)  # the pyramid level of a tile cut at random

_DEPTH_GRID = crop_grid(DEPTH_CELLS)


@dataclass(frozen=True)
class Example:
    """An augmented scene, and the place of one tile in one level of its pyramid."""

    scene: Scene
    pyramid: Pyramid
    level: int
    corner: np.ndarray

    @classmethod
    def draw(cls, scene: Scene, rng: Generator) -> "Example":
        """Choose an orientation, a gamma, a contrast and a tile at random."""
        scene = _turn_and_crop(scene, rng)
        gamma = float(np.exp(rng.normal(0, 0.2)))
        tones = np.linspace(0, 1, 256, dtype=np.float32) ** gamma
        pyramid = Pyramid(tones[np.ascontiguousarray(scene.picture)])
        # In a larger picture, something else often sets the range of brightness.
        pyramid.span /= min(1, float(np.exp(rng.uniform(-0.9, 1))))
        subject = _choose_subject(scene, rng)
        if subject is None:
            level = rng.choice(len(CHANCE_OF_LEVEL), p=CHANCE_OF_LEVEL)
        else:
            centre, radius = subject[:2], subject[2]
            level = int(finder_grid.level_for(radius))
        level = min(level, len(pyramid.levels) - 1)
        last_corner = np.maximum(np.array(pyramid.levels[level].shape) - TILE_PX, 0)
        corner = rng.integers(last_corner + 1)
        if subject is not None:
            place_in_tile = rng.uniform(10, TILE_PX - 10, 2)
            corner = (to_level(centre, level) - place_in_tile).clip(0, last_corner)
        return cls(scene, pyramid, level, corner.astype(int))

    def for_finder(self) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The tile, with its target and weights as in `finder_grid.encode`."""
        y, x = self.corner
        tile = torch.zeros(2, TILE_PX, TILE_PX)
        rows = slice(y, y + TILE_PX)
        columns = slice(x, x + TILE_PX)
        self.pyramid.tile(self.level, rows, columns, tile.numpy())
        pixels = self.pyramid.levels[self.level][rows, columns]
        outlines = to_level(self.scene.outlines, self.level) - self.corner
        drops, clarity, _ = _visible_drops(outlines, self.scene.clarity, pixels.shape)
        if self.level > 0:  # drops that only the finer levels can see are not asked of this one
            radii = np.exp(drops[:, LOG_RADIUS])
            clarity = clarity * np.clip(radii - 1.6, 0, 1)
        target, weight = finder_grid.encode(drops, clarity, TILE_PX)
        score, score_weight = target[0], weight[0]
        if self.scene.unknown is not None:
            cells = finder_grid.centres(*np.indices(score.shape)) + self.corner
            unknown = values_at(self.scene.unknown, from_level(cells, self.level))
            score_weight *= (score > 0) | ~unknown
        # Sparse tiles weigh more: a picture of one drop matters as much as a picture of a hundred.
        drop_count = (score * score_weight).sum() / finder_grid.WEIGHT_PER_DROP
        return tile, target, weight * max(np.sqrt(20 / (5 + drop_count)), 1)

    def for_tracer(
        self, finder_output: np.ndarray, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return crops, their true depth maps, and rows of (is drop, dark edge, has outline)."""
        scene = self.scene
        drops, clarity, rows = _visible_drops(scene.outlines, scene.clarity, self.pyramid.shape)
        proposals = self._proposals(finder_output, drops, clarity, rng)
        depth = np.zeros((len(proposals), DEPTH_CELLS**2))
        truth = np.zeros((len(proposals), 3))
        is_drop, dark_edge, has_outline = truth.T  # views, which are filled in below
        if len(drops):
            mismatch = ellipses.mismatch(drops, proposals[:, None])
            match = (mismatch + 0.15 * (1 - clarity)).argmin(axis=1)
            mismatch = mismatch[np.arange(len(proposals)), match]
            is_drop[:] = clarity[match] * np.clip((0.55 - mismatch) / 0.2, 0, 1)
            dark_edge[:] = scene.dark_edge[rows[match]]
            has_outline[:] = (clarity[match] > 0.2) & (mismatch < 0.5)
            outlines = ellipses.to_unit(proposals, scene.outlines[rows[match]])
            depth = geometry.signed_depth(outlines, _DEPTH_GRID)
        if scene.unknown is not None:
            known = (has_outline > 0) | ~values_at(scene.unknown, proposals[:, CENTRE])
            proposals, depth, truth = proposals[known], depth[known], truth[known]
        inputs = crops([self.pyramid], np.zeros(len(proposals), int), proposals)
        return inputs, depth.reshape(-1, DEPTH_CELLS, DEPTH_CELLS), truth

    def _proposals(
        self, finder_output: np.ndarray, drops: np.ndarray, clarity: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """The ellipses to crop around: up to half from the finder, and the rest from the truth."""
        _, found, scores = finder_grid.decode(finder_output[None], 0.06)
        found[:, CENTRE] = from_level(found[:, CENTRE] + self.corner, self.level)
        found[:, LOG_RADIUS] += self.level * np.log(2)
        # Hard example mining: the finder's mistakes are the likeliest to be chosen.
        matches = ellipses.mismatch(drops, found[:, None]) < 0.45
        error = np.abs(scores - (matches * clarity).max(axis=1, initial=0))
        priority = rng.random(len(found)) * (0.25 + error)
        proposals = found[np.argsort(-priority)[: CROPS_PER_TILE // 2]]
        if self.level > 2 and rng.random() < 0.3:  # teach that the picture's frame is no drop
            frame = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.pyramid.shape
            proposals = np.vstack([proposals, ellipses.fit(frame) + rng.normal(0, 0.08, 5)])
        if clarity.any():
            missing = CROPS_PER_TILE - len(proposals)
            true = rng.choice(drops, missing, p=_choice_probabilities(drops, clarity))
            jitter = rng.normal(size=true.shape) * rng.uniform(0.01, 0.13, (len(true), 1))
            shifts_px = jitter[:, None, CENTRE] @ ellipses.matrices(true)
            jitter[:, CENTRE] = shifts_px.squeeze(1)
            proposals = np.concatenate([proposals, true + jitter * [1, 1, 0.8, 0.7, 0.7]])
        return proposals


def _turn_and_crop(scene: Scene, rng: Generator) -> Scene:
    """Rotate a scene by quarter turns, and perhaps mirror it and crop it."""
    # The mask of unreviewed pixels is stacked with the picture, so that both are transformed.
    stack = np.dstack([scene.picture] if scene.unknown is None else [scene.picture, scene.unknown])
    outlines = scene.outlines
    decoy_centres, decoy_radii = scene.decoys[:, :2], scene.decoys[:, 2]
    for _ in range(rng.integers(4)):
        stack = np.rot90(stack)
        outlines, decoy_centres = (
            np.stack([len(stack) - 1 - points[..., 1], points[..., 0]], axis=-1)
            for points in (outlines, decoy_centres)
        )
    if rng.random() < 0.5:
        stack = stack.swapaxes(0, 1)
        outlines = outlines[:, ::-1, ::-1]  # reversing the points keeps their direction of travel
        decoy_centres = decoy_centres[:, ::-1]
    if rng.random() < 0.3:  # make slits and close-ups, which one drop may nearly fill
        corner = rng.integers(70, size=2) * (rng.random(2) < 0.6)
        y, x = corner
        height, width = rng.integers(90, 280, 2)
        stack = stack[y : y + height, x : x + width]
        outlines = outlines - corner
        decoy_centres = decoy_centres - corner
    decoys = np.column_stack([decoy_centres, decoy_radii])
    unknown = None if scene.unknown is None else stack[..., 1] > 0
    return replace(scene, picture=stack[..., 0], outlines=outlines, decoys=decoys, unknown=unknown)


def _choose_subject(scene: Scene, rng: Generator) -> np.ndarray | None:
    """The (y, x, radius) of a decoy or a drop to cut the tile around, or None to cut anywhere.

    Tiles that are all cut at random would seldom show the rare cases.
    """
    if len(scene.decoys) and rng.random() < CHANCE_OF_TILE_AT_DECOY:
        return rng.choice(scene.decoys)
    if not scene.clarity.any() or rng.random() > CHANCE_OF_TILE_AT_DROP:
        return None
    drops = ellipses.fit(scene.outlines[:, ::2])
    y, x, log_radius, _, _ = rng.choice(drops, p=_choice_probabilities(drops, scene.clarity))
    return np.array([y, x, np.exp(log_radius)])


def _choice_probabilities(drops: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """The chance of choosing each drop. It favours large and stretched ones, which are rare."""
    weights = clarity * np.exp(drops[:, LOG_RADIUS]) * (1 + 4 * ellipses.stretch(drops))
    return weights / weights.sum()


def _visible_drops(
    outlines: np.ndarray, clarity: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ellipses of the drops' visible parts, with those drops' clarity and rows.

    A drop of which only a sliver shows gets a clarity of 0.
    """
    clipped = geometry.clip(outlines, shape)
    share = geometry.signed_area(clipped) / geometry.signed_area(outlines)
    clarity = clarity * np.clip((share - 0.1) / 0.15, 0, 1)
    rows = np.flatnonzero(share > 0.05)
    return ellipses.fit(clipped[rows]), clarity[rows], rows

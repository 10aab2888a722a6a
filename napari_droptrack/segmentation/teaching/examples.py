"""Training examples: augmented tiles and crops of a scene, with the targets for both networks.

The finder network proposes ellipses in a tile, and the tracer outlines a crop around each one.
The tracer learns from the finder's own proposals, mistakes included, and from jittered truth.
A drop's clarity, from 0 to 1, says how surely anyone would outline it, and is its target score.

A scene is a picture with its true outlines. A tile is a square of one level of its pyramid.
Ellipses are rows of (y, x, log radius, e1, e2). `ellipses.mismatch` is 0 for equal ellipses, and
about 0.5 at an IoU of 0.5.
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
from napari_droptrack.segmentation.networks.architecture import DEPTH_CELLS, fill_input
from napari_droptrack.segmentation.networks.crops import crop_grid, crops
from napari_droptrack.segmentation.pyramid import Pyramid, from_level, to_level, values_at
from napari_droptrack.simulate.scenes import Scene

TILE_PX = 96
CROPS_PER_TILE = 6
CHANCE_OF_TILE_AT_DECOY = 0.3  # a decoy is something in a scene that only looks like a drop
CHANCE_OF_TILE_AT_DROP = 0.4
CHANCE_OF_LEVEL = (0.44, 0.3, 0.13, 0.08, 0.05)  # the pyramid level of a tile cut at random
SUBJECT_MARGIN_PX = 10  # a tile's drop or decoy is centred at least this far inside it
CHANCE_OF_CROPPED_SCENE = 0.3
CHANCE_OF_BORDER_PROPOSAL = 0.3  # at coarse levels, this teaches that the whole picture is no drop

MIN_PROPOSAL_SCORE = 0.06
MAX_MISMATCH_OF_CORRECT_PROPOSAL = 0.45
BASE_PRIORITY = 0.25  # a proposal's priority for training is this plus the error of its score
JITTER_SCALES = (1, 1, 0.8, 0.7, 0.7)  # the relative jitter of each of an ellipse's five numbers

FAINT_PENALTY_MISMATCH = 0.15  # a proposal matches a drop of no clarity this much worse
NO_DROP_MISMATCH = 0.55  # a proposal that matches no drop better has a target score of 0
MISMATCH_RAMP = 0.2  # the target score rises to the drop's clarity over this much less mismatch
# The tracer learns an outline only for a drop that is clear enough, and proposed well enough.
MIN_CLARITY_TO_OUTLINE = 0.2
MAX_MISMATCH_TO_OUTLINE = 0.5

_DEPTH_GRID = crop_grid(DEPTH_CELLS)


@dataclass(frozen=True)
class Example:
    """An augmented scene, and the place of one tile in one level of its pyramid."""

    scene: Scene
    pyramid: Pyramid
    level: int
    corner: np.ndarray  # the tile's top left (y, x), in the pixels of its level

    @classmethod
    def draw(cls, scene: Scene, rng: Generator) -> "Example":
        """Choose an orientation, a gamma, a contrast and a tile at random."""
        scene = _turn_and_crop(scene, rng)
        gamma = float(np.exp(rng.normal(0, 0.2)))
        tones = np.linspace(0, 1, 256, dtype=np.float32) ** gamma
        pyramid = Pyramid(tones[np.ascontiguousarray(scene.picture)])
        # In a larger picture, something else often sets the range of brightness.
        contrast = min(1, float(np.exp(rng.uniform(-0.9, 1))))  # 0.4 to 1, and often 1
        pyramid.span /= contrast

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
            place_in_tile = rng.uniform(SUBJECT_MARGIN_PX, TILE_PX - SUBJECT_MARGIN_PX, 2)
            corner = (to_level(centre, level) - place_in_tile).clip(0, last_corner)
        return cls(scene, pyramid, level, corner.astype(int))

    def for_finder(self) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The (2, TILE_PX, TILE_PX) tile, with the target and weights of `finder_grid.encode`."""
        y, x = self.corner
        tile = torch.zeros(2, TILE_PX, TILE_PX)
        rows = slice(y, y + TILE_PX)
        columns = slice(x, x + TILE_PX)
        pixels = self.pyramid.tile(self.level, rows, columns)
        fill_input(tile.numpy(), pixels)
        outlines = to_level(self.scene.outlines, self.level) - self.corner
        drops, clarity, _ = _visible_drops(outlines, self.scene.clarity, pixels.shape)
        if self.level > 0:  # drops that only the finer levels can see are not asked of this one
            radii = np.exp(drops[:, LOG_RADIUS])
            clarity = clarity * _ramp(radii, start=1.6, width=1)
        target, weight = finder_grid.encode(drops, clarity, TILE_PX)
        score = target[0]
        if self.scene.unknown is not None:
            cells = finder_grid.centres(*np.indices(score.shape)) + self.corner
            unknown = values_at(self.scene.unknown, from_level(cells, self.level))
            weight[0, unknown & (score == 0)] = 0  # where nobody has looked, there may be a drop
        # Sparse tiles weigh more: a picture of one drop matters as much as a picture of a hundred.
        drop_count = (score * weight[0]).sum() / finder_grid.WEIGHT_PER_DROP
        boost = max(np.sqrt(20 / (5 + drop_count)), 1)  # from 2 with no drops, to 1 with 15
        return tile, target, weight * boost

    def for_tracer(
        self, finder_output: np.ndarray, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return crops, their true depth maps, and rows of (is drop, dark edge, has outline).

        `finder_output` is the finder's (6, n, n) output for the tile. A depth map is the signed
        distance inside the true outline. An edge is dark if the picture brightens outward.
        """
        scene = self.scene
        drops, clarity, rows = _visible_drops(scene.outlines, scene.clarity, self.pyramid.shape)
        proposals = self._proposals(finder_output, drops, clarity, rng)
        depth = np.zeros((len(proposals), DEPTH_CELLS**2))
        truth = np.zeros((len(proposals), 3))
        has_outline = np.zeros(len(proposals), bool)
        if len(drops):
            mismatches = ellipses.mismatch(drops, proposals[:, None])  # (proposals, drops)
            match = (mismatches + FAINT_PENALTY_MISMATCH * (1 - clarity)).argmin(axis=1)
            mismatch = mismatches[np.arange(len(proposals)), match]
            closeness = np.clip((NO_DROP_MISMATCH - mismatch) / MISMATCH_RAMP, 0, 1)
            is_clear = clarity[match] > MIN_CLARITY_TO_OUTLINE
            has_outline = is_clear & (mismatch < MAX_MISMATCH_TO_OUTLINE)
            truth[:, 0] = clarity[match] * closeness
            truth[:, 1] = scene.dark_edge[rows[match]]
            truth[:, 2] = has_outline
            outlines = ellipses.to_unit(proposals, scene.outlines[rows[match]])
            depth = geometry.signed_depth(outlines, _DEPTH_GRID)
        if scene.unknown is not None:
            known = has_outline | ~values_at(scene.unknown, proposals[:, CENTRE])
            proposals, depth, truth = proposals[known], depth[known], truth[known]
        inputs = crops([self.pyramid], np.zeros(len(proposals), int), proposals)
        return inputs, depth.reshape(-1, DEPTH_CELLS, DEPTH_CELLS), truth

    def _proposals(
        self, finder_output: np.ndarray, drops: np.ndarray, clarity: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """The ellipses to crop around: up to half from the finder, and the rest from the truth."""
        _, found, scores = finder_grid.decode(finder_output[None], MIN_PROPOSAL_SCORE)
        found[:, CENTRE] = from_level(found[:, CENTRE] + self.corner, self.level)
        found[:, LOG_RADIUS] += self.level * np.log(2)
        # Hard example mining: the finder's mistakes are the likeliest to be chosen.
        matches = ellipses.mismatch(drops, found[:, None]) < MAX_MISMATCH_OF_CORRECT_PROPOSAL
        true_scores = (matches * clarity).max(axis=1, initial=0)
        priority = rng.random(len(found)) * (BASE_PRIORITY + np.abs(scores - true_scores))
        proposals = found[np.argsort(-priority)[: CROPS_PER_TILE // 2]]
        if self.level > 2 and rng.random() < CHANCE_OF_BORDER_PROPOSAL:
            border = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.pyramid.shape
            proposals = np.vstack([proposals, ellipses.fit(border) + rng.normal(0, 0.08, 5)])
        if clarity.any():
            missing = CROPS_PER_TILE - len(proposals)
            chosen = rng.choice(drops, missing, p=_choice_probabilities(drops, clarity))
            proposals = np.concatenate([proposals, _jittered(chosen, rng)])
        return proposals


def _jittered(drops: np.ndarray, rng: Generator) -> np.ndarray:
    """The ellipses with random errors of 1 to 13% in place, size and stretch."""
    jitter = rng.normal(size=drops.shape) * rng.uniform(0.01, 0.13, (len(drops), 1))
    shifts_px = jitter[:, None, CENTRE] @ ellipses.matrices(drops)  # from radii to px
    jitter[:, CENTRE] = shifts_px.squeeze(1)
    return drops + jitter * JITTER_SCALES


def _turn_and_crop(scene: Scene, rng: Generator) -> Scene:
    """Rotate a scene by quarter turns, and perhaps mirror it and crop it."""
    # The mask of unreviewed pixels is stacked with the picture, so that both are transformed.
    stack = np.dstack([scene.picture] if scene.unknown is None else [scene.picture, scene.unknown])
    outlines = scene.outlines
    decoy_centres, decoy_radii = scene.decoys[:, :2], scene.decoys[:, 2]
    for _ in range(rng.integers(4)):
        stack = np.rot90(stack)
        outlines = _quarter_turned(outlines, new_height=len(stack))
        decoy_centres = _quarter_turned(decoy_centres, new_height=len(stack))
    if rng.random() < 0.5:
        stack = stack.swapaxes(0, 1)
        outlines = outlines[:, ::-1, ::-1]  # reversing the points keeps their direction of travel
        decoy_centres = decoy_centres[:, ::-1]
    if rng.random() < CHANCE_OF_CROPPED_SCENE:  # for slits and close-ups that a drop nearly fills
        corner = rng.integers(70, size=2)
        keeps_edge = rng.random(2) >= 0.6  # whether the top, and the left, stay uncut
        corner[keeps_edge] = 0
        y, x = corner
        height, width = rng.integers(90, 280, 2)
        stack = stack[y : y + height, x : x + width]
        outlines = outlines - corner
        decoy_centres = decoy_centres - corner
    decoys = np.column_stack([decoy_centres, decoy_radii])
    unknown = None if scene.unknown is None else stack[..., 1] > 0
    return replace(scene, picture=stack[..., 0], outlines=outlines, decoys=decoys, unknown=unknown)


def _quarter_turned(points: np.ndarray, new_height: int) -> np.ndarray:
    """Where (..., 2) points of a picture lie after `np.rot90`."""
    y, x = points[..., 0], points[..., 1]
    return np.stack([new_height - 1 - x, y], axis=-1)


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
    weights = clarity * (np.exp(drops[:, LOG_RADIUS]) + 3) * (1 + 4 * ellipses.stretch(drops))
    return weights / weights.sum()


def _visible_drops(
    outlines: np.ndarray, clarity: np.ndarray, shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ellipses of the drops' visible parts, with those drops' clarity and rows.

    A drop of which only a sliver shows gets a clarity of 0.
    """
    clipped = geometry.clip(outlines, shape)
    share = geometry.signed_area(clipped) / geometry.signed_area(outlines)
    clarity = clarity * _ramp(share, start=0.1, width=0.15)
    rows = np.flatnonzero(share > 0.05)
    return ellipses.fit(clipped[rows]), clarity[rows], rows


def _ramp(values: np.ndarray, start: float, width: float) -> np.ndarray:
    """0 up to `start`, rising linearly to 1 at `start + width`."""
    return np.clip((values - start) / width, 0, 1)

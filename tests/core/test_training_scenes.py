"""The rendered scenes on which the segmenter is trained, and how they are fed to it."""

from collections import Counter

import numpy as np
import pytest
import torch
from pytest import approx

from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.networks import finder_grid
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.simulate import scenes
from napari_droptrack.simulate.rendering import attached
from napari_droptrack.support.optimising import Optimiser
from napari_droptrack.workflows import pretraining


@pytest.mark.parametrize("layout", scenes._LAYOUT_WEIGHTS, ids=lambda layout: layout.__name__)
def test_every_layout_gives_a_picture_with_sound_outlines(layout, monkeypatch):
    monkeypatch.setattr(scenes, "_LAYOUT_WEIGHTS", {layout: scenes._LAYOUT_WEIGHTS[layout]})
    rendered = [scenes.render_scene(seed) for seed in range(3)]
    outlines = np.concatenate([scene.outlines for scene in rendered])
    clarity = np.concatenate([scene.clarity for scene in rendered])
    assert (geometry.signed_area(outlines) > 0).all()
    assert ((clarity >= 0) & (clarity <= 1)).all()
    assert (clarity > 0.5).any() == (layout.__name__ != "empty")


def test_a_drop_without_weight_is_a_sphere():
    meridian, _ = attached._meridian(bond=0)
    assert np.abs(meridian - 1) == approx(1, abs=0.02)
    assert meridian.real[-1] == approx(2, abs=0.02)


def test_no_cell_beside_a_tiny_drop_is_taught_as_background():
    between_cells = np.array([[15.5, 14, np.log(2), 0, 0]])
    target, weights = finder_grid.encode(between_cells, np.ones(1), 32)
    assert target[0].max() == 1
    assert (weights[0] * (1 - target[0]))[3:5, 3].tolist() == [0, 0]


def test_every_fresh_scene_is_taken_in_and_old_ones_are_let_go(monkeypatch):
    monkeypatch.setattr(pretraining, "SCENES_IN_USE", 300)
    fresh = iter(range(1000))
    drawn = list(pretraining._replayed(fresh, count=1000, draws=20_000, seed=0))
    assert next(fresh, None) is None
    assert min(drawn[-100:]) > 680
    assert np.median(list(Counter(drawn).values())) == approx(22, abs=6)


def test_muon_moves_every_weight_of_a_network():
    finder = Segmenter().finder
    before = [weights.detach().clone() for weights in finder.parameters()]
    tiles = torch.rand(2, 2, 32, 32, generator=torch.Generator().manual_seed(0))
    Optimiser(finder, 10, 1e-2, warm_up=1, muon=True).step(finder(tiles).square().mean())
    for old, new in zip(before, finder.parameters(), strict=True):
        assert old.ndim == 1 or (new - old).abs().mean() > 1e-4

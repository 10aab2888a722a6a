"""Teaching the segmenter. Its user wants the drops with a rim, and not the solid dark ones."""

import json

import numpy as np
import pytest
from helpers import FIVE, assert_finds, circle, mask

import napari_droptrack as dt
from napari_droptrack.io.models.segmenter import load_segmenter
from napari_droptrack.results.pictures.corrected import corrected_frames
from napari_droptrack.segmentation.teaching import fine_tuning, labelled
from napari_droptrack.segmentation.teaching.labelled import LabelledPicture
from napari_droptrack.simulate.targets import draw


def mixed(seed):
    """A picture, its wanted drops and its unwanted ones."""
    rng = np.random.default_rng(seed)
    centres = 24 + 36 * np.indices((8, 8)).reshape(2, -1).T + rng.uniform(-3, 3, (64, 2))
    drops = rng.permutation(np.column_stack([centres, rng.uniform(8, 13, 64)]))
    wanted, unwanted = drops[:40], drops[40:]
    return (
        draw((300, 300), wanted, seed=seed) * draw((300, 300), unwanted, "dark", 0) / 200,
        wanted,
        unwanted,
    )


def circles(drops):
    return [circle(*drop) for drop in drops]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """From the command, on a project in which the unwanted drops were deleted."""
    from napari_droptrack.cli import main

    folder = tmp_path_factory.mktemp("taught")
    np.save(folder / "mixed.npy", mixed(0)[0])
    result = dt.analyze(folder / "mixed.npy")
    dark = result.table.query("mean_intensity < 80").droplet
    assert len(dark) == 24
    dt.save_project(result.without(dark).reviewed(), folder / "a.droptrack")
    model = folder / "taught.safetensors"
    assert main(["segmenter", "teach", str(folder / "a.droptrack"), "--out", str(model)]) == 0
    return model


@pytest.fixture
def short_training(monkeypatch):
    monkeypatch.setattr(fine_tuning, "STEPS", (30, 30))
    monkeypatch.setattr(fine_tuning, "SCENES", 16)


def test_fine_tuning_carries_over_to_another_picture(taught):
    picture, wanted, _ = mixed(1)
    assert dt.analyze(picture).summary["count"] == 64
    assert_finds(dt.analyze(picture, segmenter=taught).table, wanted)


@pytest.mark.parametrize("style", ["dark", "bright"])
def test_it_forgets_no_other_kind_even_the_one_it_was_told_to_leave(taught, style):
    assert_finds(dt.analyze(draw((150, 200), FIVE, style), segmenter=taught).table, FIVE)


def test_it_works_in_movies_live_and_campaigns_and_is_named(taught, droptrack, tmp_path):
    picture = mixed(2)[0]
    movie = np.stack([np.pad(picture, ((0, 0), (n, 6 - n)), "edge") for n in range(0, 7, 2)])
    assert dt.analyze(movie, segmenter=taught).summary["count"] == 40
    assert len(dt.ShapeSensor(segmenter=taught).read(picture).codes) == 40
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", picture)
    inputs = tmp_path / "a.npy", tmp_path / "b.npy"
    assert droptrack("analyze", *inputs, "--out", tmp_path / "o", "--segmenter", taught)[0] == 0
    summary = json.loads(next((tmp_path / "o").glob("b*/summary.json")).read_text())
    assert summary["count"] == 40
    assert summary["segmenter"]["identity"] == load_segmenter(taught).identity
    assert summary["segmenter"]["identity"] != load_segmenter().identity


def test_fine_tuning_that_does_harm_is_not_adopted(short_training, monkeypatch, tmp_path):
    monkeypatch.setattr(fine_tuning, "LEARNING_RATE", 0.3)
    picture, wanted, unwanted = mixed(0)
    segmenter = dt.teach_segmenter([(picture, circles([*wanted, *unwanted]))])
    assert (segmenter.report.adopted, segmenter.report.f1_before) == (False, 1)
    assert "did harm" in str(segmenter.report)
    dt.save_segmenter(segmenter, tmp_path / "taught.safetensors")
    assert dt.analyze(picture, segmenter=tmp_path / "taught.safetensors").summary["count"] == 64


def test_a_label_image_teaches_as_outlines_do(short_training):
    picture, wanted, _ = mixed(0)
    labels = sum(n * mask(outline, picture.shape) for n, outline in enumerate(circles(wanted), 1))
    report = dt.teach_segmenter(
        [(picture, labels, [(0, 0), (0, 299), (299, 299), (299, 0)])]
    ).report
    assert (report.outlines, report.held_out) == (40, 8)
    assert report.f1_before < 0.9


def test_what_was_not_reviewed_is_not_background():
    picture, wanted, _ = mixed(0)
    corner = wanted[(wanted[:, :2] < 130).all(axis=1)]
    outlines = np.array(circles(corner))
    reviewed = labelled.mask_around(outlines, picture.shape)
    assert reviewed[*corner[:, :2].astype(int).T].all()
    assert not reviewed[150:].any()
    assert not reviewed[:, 150:].any()

    result = dt.analyze(picture)
    deleted = result.table.query("mean_intensity < 80").iloc[0]
    inferred = corrected_frames(result.without([deleted.droplet]))[0].reviewed(picture.shape)
    assert inferred[int(deleted.y_px), int(deleted.x_px)]
    assert inferred.mean() < 0.15
    region = [(0, 0), (0, 100), (100, 100), (100, 0)]
    declared = corrected_frames(result.reviewed(0, region))[0].reviewed(picture.shape)
    assert (declared[:100, :100].all(), declared[102:].any()) == (True, False)


def test_a_few_outlines_among_many_drops_say_nothing_of_the_rest():
    picture, wanted, _ = mixed(0)
    outlines = np.array(circles(wanted[::3]))[:, ::3].repeat(2, axis=1)
    example = LabelledPicture.cropped(picture, outlines, np.ones(picture.shape, bool))
    example = fine_tuning.narrow_if_sparse(example, load_segmenter())
    assert example.is_reviewed(wanted[::3, :2]).all()
    assert not example.is_reviewed(wanted[1::3, :2]).any()


def test_the_held_out_outlines_are_not_taught():
    picture, wanted, _ = mixed(0)
    outlines = np.array([circle(*drop, 200) for drop in wanted])
    (training,), (held_out,) = labelled.split(
        [LabelledPicture.cropped(picture, outlines, picture > -1e9)]
    )
    assert (len(training.outlines), len(held_out.outlines)) == (32, 8)
    assert not (training.reviewed & held_out.reviewed).any()


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        (lambda picture: [], "one or more"),
        (lambda picture: [dt.analyze(picture)], "no corrections"),
        (lambda picture: [(picture, circles(FIVE[:2]))], "at least 5"),
        (lambda picture: [(picture, circles([(900, 9, 5)]))], "outside its picture"),
        (lambda picture: [(np.stack([picture] * 2), circles(FIVE))], "one picture"),
        (lambda picture: [3], "not int"),
    ],
)
def test_unusable_examples_are_refused_with_the_cause(examples, cause):
    with pytest.raises(dt.InputError, match=cause):
        dt.teach_segmenter(examples(draw((150, 200), FIVE)))

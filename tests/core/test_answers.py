"""Questions, and how answers move the outlines that are alike."""

import numpy as np
import pandas as pd
import pytest
from helpers import circle, on_grid, with_confidences
from pytest import approx
from scipy import special, stats

import napari_droptrack as dt
from napari_droptrack.results.pictures.corrected import corrected_frames
from napari_droptrack.results.pictures.review.probit import Weights

SURE = 0.998
# The networks hesitate alike over two kinds: faint droplets (1), and dirt (2).
LOOKS = np.repeat([0, 1, 2], [20, 30, 30])
CONFIDENCES = np.concatenate([[SURE] * 20, *[np.linspace(0.4, 0.78, 30)] * 2])
IS_DROPLET = LOOKS < 2


@pytest.fixture(scope="module")
def hesitant():
    return with_confidences([on_grid(CONFIDENCES, LOOKS)])


def answered(result, truth, count):
    for _ in range(count):
        droplet = result.questions(1).droplet.item()
        result = result.with_answers({droplet: truth[droplet]})
    return result


def width(result):
    return np.ptp(result.figures.loc["count", ["lower", "upper"]])


def test_a_few_answers_settle_all_that_are_alike(hesitant):
    result = answered(hesitant, IS_DROPLET, 8)
    assert result.table.droplet.tolist() == np.flatnonzero(IS_DROPLET).tolist()
    assert width(result) < width(hesitant) / 2
    assert hesitant.answers_would_help


def test_questions_come_once_each_and_differ_in_kind(hesitant):
    questions = hesitant.questions(20)
    assert list(questions) == ["droplet", "frame", "y_px", "x_px", "diameter_px"]
    assert len(set(questions.droplet)) == 20
    assert set(LOOKS[questions.droplet[:2]]) == {1, 2}
    assert questions[:1].equals(hesitant.questions(1))
    result = hesitant.with_answers({droplet: IS_DROPLET[droplet] for droplet in questions.droplet})
    assert not result.questions(100).droplet.isin(questions.droplet).any()


def test_it_says_when_more_answers_would_not_help():
    crowd = [on_grid(np.linspace(0.55, 0.8, 96))] * 3
    result = with_confidences(crowd, stills=True, min_diameter="1px")
    at_random = np.random.default_rng(0).random(288) < 0.65
    result = result.with_answers(dict(enumerate(at_random[:150])))
    assert not result.answers_would_help
    assert "would not help" in result.verdict.advice


def test_answers_undo_and_are_saved(hesitant, tmp_path):
    result = hesitant.with_answers({20: True, 79: False})
    assert 20 in result.table.droplet.to_numpy()
    assert result.with_edits(result.edits[:-1]).table.equals(hesitant.table)
    dt.save_project(result, tmp_path / "a.droptrack")
    again = dt.load_project(tmp_path / "a.droptrack")
    pd.testing.assert_frame_equal(again.table, result.table)
    pd.testing.assert_frame_equal(again.figures, result.figures)


def test_the_last_word_on_an_outline_holds(hesitant):
    changed_mind = hesitant.with_answers({25: False}).with_answers({25: True})
    assert changed_mind.table.equals(hesitant.with_answers({25: True}).table)
    assert 25 not in changed_mind.without([25]).table.droplet.to_numpy()


@pytest.mark.parametrize(
    "answers", [{999: True}, {3: "yes"}, {3: 1}, {True: True}, {"3": True}, [3]]
)
def test_a_bad_answer_is_refused(hesitant, answers):
    with pytest.raises(dt.InputError):
        hesitant.with_answers(answers)


def test_an_answer_reaches_other_stills_but_not_one_marked_as_right():
    result = with_confidences([on_grid([0.55] * 10)] * 3, stills=True).reviewed(2)
    assert result.with_answers({0: True, 1: True}).stills["count"].tolist() == [10, 10, 0]


def test_in_a_movie_a_track_is_one_question():
    frames = [[(50, 30 + 12 * t, 10, SURE, 0), (150, 30 + 12 * t, 10, 0.3, 1)] for t in range(36)]
    result = with_confidences(frames)
    (droplet,) = result.questions().droplet
    assert result.figures.upper[["count", "crossed"]].min() >= 2
    accepted = result.with_answers({droplet: True})
    assert accepted.tracks.pictures.tolist() == [36, 36]
    assert accepted.summary["flow"]["crossed"] == 2
    assert result.with_answers({droplet: False}).summary["verdict"] == "reliable"


def test_a_hidden_outline_is_not_counted_beside_the_one_drawn_over_it():
    result = with_confidences([on_grid([0.55] * 6)])
    result = result.adding(0, circle(30.5, 30, 10), np.ones((300, 500)))
    assert 0 not in result.questions().droplet.to_numpy()
    assert result.with_answers({1: True, 2: True}).summary["count"] == 6


def test_an_answer_about_a_drawn_outline_moves_no_other(hesitant):
    drawn = hesitant.adding(0, circle(280, 300, 10), np.ones((300, 500)))
    result = drawn.with_answers({drawn.table.droplet.max(): False})
    assert result.table.confidence.equals(hesitant.table.confidence)


def test_an_outline_that_was_ruled_out_can_be_confirmed():
    result = with_confidences([on_grid([0, 0.7, 0.4])]).with_answers({0: True})
    assert result.table.confidence.tolist() == approx([1, 0.7], abs=0.001)


def test_answers_are_labels_only_for_their_own_outlines(hesitant):
    labels = corrected_frames(hesitant.with_answers({20: True, 22: False}))[0]
    y, x = on_grid(CONFIDENCES)[20:23, :2].astype(int).T
    assert labels.reviewed((300, 500))[y, x].tolist() == [True, False, True]
    assert labels.removed.mean(axis=1)[0] == approx([y[2], x[2]], abs=0.1)
    assert np.linalg.norm(labels.outlines.mean(axis=1) - [y[0], x[0]], axis=1).min() < 0.1


def test_one_answer_gives_the_exact_posterior_moments():
    grid = np.linspace(-8, 8, 4001)
    density = stats.norm.pdf(grid) * special.ndtr(-(0.7 + 1.5 * grid))
    mean = np.average(grid, weights=density)
    weights = Weights.fit(np.array([0.7]), np.array([[1.5]]), np.array([False]))
    assert weights.mean[0] == approx(mean, abs=1e-4)
    variance = np.average((grid - mean) ** 2, weights=density)
    assert weights.variances(np.ones((1, 1)))[0] == approx(variance, abs=1e-4)

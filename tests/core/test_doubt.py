"""Intervals that cover doubtful outlines, and the verdict."""

import numpy as np
import pytest
from helpers import FIVE, circle, on_grid, tracked, with_confidences
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.measures import population
from napari_droptrack.results import wording
from napari_droptrack.simulate import movies
from napari_droptrack.simulate.targets import draw

SURE = 0.998


def interval(result, name):
    return result.figures.loc[name, ["lower", "upper"]].tolist()


def test_a_clean_picture_is_reliable_and_its_count_exact():
    result = dt.analyze(draw((150, 200), FIVE))
    assert (result.summary["verdict"], result.summary["notes"]) == ("reliable", [])
    assert interval(result, "count") == result.summary["intervals_95"]["count"] == [5, 5]
    assert result.questions().empty


def test_faint_drops_are_kept_behind_the_filter():
    drops = [(30 + 40 * row, 30 + 40 * column, 11) for row in range(4) for column in range(6)]
    clean = draw((180, 260), drops, noise=0)
    noise = np.random.default_rng(0).normal(size=clean.shape)
    results = (dt.analyze(clean + sigma * noise) for sigma in range(80, 300, 20))
    result = next(result for result in results if result.summary["count"] < 18)
    assert result.summary["verdict"] != "reliable"
    assert result.findings.table.confidence.min() < 0.5
    assert interval(result, "count")[1] >= 24


@pytest.mark.parametrize("confidence", [0.4, 0.7])
def test_one_blurred_outline_with_a_quarter_of_the_volume_shows_in_d32(confidence):
    small = on_grid([SURE] * 48, radii=10)
    large = (240, 250, (np.sum(small[:, 2] ** 3) / 3) ** (1 / 3), confidence, 1)
    result = with_confidences([[*small, large]])
    lower, upper = interval(result, "d32_px")
    for is_droplet in (True, False):
        settled = result.with_answers({48: is_droplet})
        assert lower < settled.figures.value["d32_px"] < upper
    assert result.summary["verdict"] == "check"
    assert result.questions(1).droplet.item() == 48
    assert result.with_answers({48: False}).summary["verdict"] == "reliable"


@pytest.mark.parametrize(
    ("confidences", "level"),
    [
        ([SURE] * 60 + [0.5], "reliable"),
        ([SURE] * 2 + [0.5], "check"),
        ([SURE] * 40 + [0.5, 0.7] * 10, "check"),
        ([SURE] * 5 + [0.5, 0.7] * 25, "unreliable"),
        ([0.62], "unreliable"),
    ],
)
def test_the_verdict_follows_the_share_that_is_in_doubt(confidences, level):
    result = with_confidences([on_grid(confidences)])
    assert result.summary["verdict"] == level
    assert wording.as_text(result).startswith(level.capitalize())
    assert bool(result.summary["notes"]) == (level != "reliable")


def test_what_could_not_count_raises_no_doubt():
    cells = [(30, 30, 3, 0.5, 1), (30, 69, 6, 0.5, 1)]
    speck, cut = (200, 200, 2, 0.5, 1), (2, 300, 10, 0.5, 0)
    result = with_confidences([[*on_grid([SURE] * 3), *cells, speck, cut]])
    assert (result.summary["verdict"], interval(result, "count")) == ("reliable", [3, 3])
    outside = with_confidences([on_grid([SURE, 0.5])], region=((0, 0), (0, 50), (50, 50), (50, 0)))
    assert outside.summary["verdict"] == "reliable"


def test_a_droplet_that_grazes_the_edge_may_be_cut():
    result = with_confidences([[*on_grid([SURE] * 5), (10.4, 450, 10, SURE, 0)]])
    assert (result.summary["verdict"], interval(result, "count")) == ("reliable", [5, 6])


@pytest.mark.parametrize(
    ("drops", "options", "cause"),
    [
        ([], {}, "no droplet was found."),
        (on_grid([0.5, 0.45]), {}, "only 2 doubtful outlines"),
        ([(3, 100, 10, SURE, 0)], {}, "only 1 that the edge cuts"),
        (on_grid([SURE]), {"min_diameter": "50px"}, "passes the filters"),
    ],
)
def test_a_count_of_0_says_why(drops, options, cause):
    result = with_confidences([drops], **options)
    assert result.summary["count"] == 0
    assert result.summary["verdict"] != "reliable"
    assert cause in str(result.verdict)


def test_a_picture_marked_as_right_is_beyond_doubt():
    result = with_confidences([on_grid([SURE, 0.7, 0.5])] * 2, stills=True)
    assert result.stills.verdict.tolist() == ["unreliable"] * 2
    assert result.reviewed(1).stills.verdict.tolist() == ["unreliable", "reliable"]
    assert set(result.reviewed(1).questions().frame) == {0}
    assert interval(result.reviewed(0).reviewed(1), "count") == [4, 4]
    assert with_confidences([[]]).reviewed(0).summary["verdict"] == "reliable"


def test_satellites_near_the_boundary_get_both_readings():
    radii = np.repeat([14, 4.9], [42, 54])
    result = with_confidences([on_grid([SURE] * 96, radii=radii)])
    assert result.summary["verdict"] == "check"
    assert "a count of 42" in result.verdict.reason and "a count of 96" in result.verdict.reason
    assert interval(result, "count") == [42, 96]
    for settled in ({"count_satellites": True}, {"min_diameter": "15px"}):
        assert result.with_settings(**settled).summary["verdict"] == "reliable"


def test_a_threshold_that_leaves_specks_is_unreliable(rng):
    field = draw((150, 200), FIVE, "dark", noise=0)
    specks = np.kron(rng.random((50, 67)) < 0.03, np.ones((3, 3)))[:, :200]
    noisy = np.where(specks, field.min(), field)
    verdicts = [dt.analyze(each, method="threshold").verdict.level for each in (field, noisy)]
    assert verdicts == ["reliable", "unreliable"]


def test_tracks_that_break_widen_the_count():
    rows = [
        (t, drop, circle(20 + 30 * drop, 15 + 14 * t, 10 - 3 * (drop > 0 and t > 12), 200))
        for t in range(30)
        for drop in range(3)
        if drop == 0 or t % 12 > 6
    ]
    result = tracked(movies.Motion.of((100, 450), 30, rows))[0]
    assert interval(result, "count")[0] <= 3 < result.summary["count"]
    assert "pieces of others" in result.verdict.reason


def test_a_comparison_names_the_inputs_that_need_a_look(tmp_path):
    doubtful = with_confidences([on_grid([SURE, 0.5, 0.7])])
    study = dt.compare({"good": with_confidences([on_grid([SURE] * 4)]), "bad": doubtful})
    assert study.table.verdict.tolist() == ["reliable", "unreliable"]
    assert [note.split()[0] for note in study.notes] == ["bad"]
    dt.export(doubtful, tmp_path, also=["report"])
    page = (tmp_path / "report.html").read_text()
    assert page.index(doubtful.verdict.reason) < page.index('class="answer"')


@pytest.mark.parametrize("count", [3, 8, 60])
def test_the_interval_of_a_small_sample_holds_the_true_mean(count, rng):
    samples = rng.normal(20, 2, (300, count))
    ends = [population.bootstrap(lambda d: {"d": d.mean(axis=-1)}, d)["d"] for d in samples]
    assert np.mean([low < 20 < high for low, high in ends]) == approx(0.945, abs=0.04)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0.25, 0.999), st.floats(2, 15)), min_size=1, max_size=30))
def test_every_interval_holds_its_figure(drops):
    confidences, radii = np.transpose(drops)
    result = with_confidences([on_grid(confidences, radii=radii)], pixel_size="2um x 3um")
    figures = result.figures.dropna()
    assert (figures.lower <= figures.value + 1e-9).all()
    assert (figures.value <= figures.upper + 1e-9).all()
    assert (figures.lower >= 0).all()
    assert result.questions(50).droplet.is_unique

"""A movie is judged by its tracks: what moves steadily, what is one droplet, and what merges."""

import numpy as np
import pytest
from helpers import assert_one_track_each, circle, tracked, with_confidences
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.results.pictures.findings import link_findings
from napari_droptrack.segmentation import methods
from napari_droptrack.simulate import movies
from napari_droptrack.simulate.targets import cells, draw

SURE = 0.98


def test_a_doubtful_drop_that_moves_counts_and_print_does_not(rng):
    frames = [
        [(40 + 3 * t, 30 + 11 * t, 12, rng.uniform(0.3, 0.65), 0), (200, 90, 12, 0.5, 1)]
        for t in range(20)
    ]
    result = with_confidences(frames)
    assert result.tracks.pictures.tolist() == [20]
    assert result.table.counted.all()
    assert result.with_settings(min_confidence=0.96).summary["count"] == 0
    assert result.with_answers({int(result.table.droplet[5]): False}).summary["count"] == 0
    assert link_findings(result.findings, result.settings).table.equals(result.findings.table)


@pytest.mark.parametrize(
    ("behind", "radius"),
    [(0, 26), (3, 7), (32, 16), (90, 3)],
    ids=["halo", "glint", "liquid between slugs", "dust"],
)
def test_what_only_moves_with_a_drop_stays_doubtful(behind, radius):
    frames = [
        [(60, 120 + 9 * t, 16, SURE, 0), (60, 120 + 9 * t - behind, radius, 0.4, 1)]
        for t in range(15)
    ]
    assert with_confidences(frames).table.confidence.tolist() == [SURE] * 15


@pytest.mark.parametrize(("weak", "counted"), [(2, 18), (8, 20)])
def test_a_weak_start_counts_only_if_it_lasts(weak, counted):
    frames = [[(60, 40 + 9 * t, 12, 0.3 if t < weak else SURE, 0)] for t in range(20)]
    assert len(with_confidences(frames).table) == counted


@pytest.mark.parametrize("seed", range(3))
def test_doubtful_outlines_that_come_and_go_are_no_drops(seed):
    rng = np.random.default_rng(seed)
    low, high = (100, 20, 6, 0.25, 1), (280, 480, 14, 0.55, 5)
    frames = [[(40, 30 + 11 * t, 12, SURE, 0), *rng.uniform(low, high, (6, 5))] for t in range(30)]
    assert with_confidences(frames).table.confidence.tolist() == [SURE] * 30


@pytest.mark.parametrize("seed", range(3))
def test_the_pieces_of_a_track_are_one_droplet(seed):
    rng = np.random.default_rng(seed)
    rows = []
    for drop in range(6):  # in two opposed lanes
        lost = rng.integers(6, 12) + np.arange(rng.integers(5, 12))
        y, speed = (25, 7) if drop % 2 else (70, -5)
        x = 40 + 50 * (drop // 2) + 150 * (speed < 0)
        rows += [(t, drop, circle(y, x + speed * t, 10, 200)) for t in range(30) if t not in lost]
    rows += [(t, 9, circle(120, 30 + 6 * t, 10, 200)) for t in range(30)]
    motion = movies.Motion.of((140, 380), 30, sorted(rows, key=lambda row: row[0]))
    assert_one_track_each(*tracked(motion))


def test_a_missed_sighting_is_measured_only_where_the_picture_shows_it(monkeypatch, tmp_path):
    radii = [14, 14, 14, 14, 15, 14, 14, 0, 14, 14, 14, 14]
    drops = [[(40, 30 + 12 * t, radius)] if radius else [] for t, radius in enumerate(radii)]
    movie = np.stack([draw((72, 200), shown, seed=t) for t, shown in enumerate(drops)])
    network = methods.METHODS["network"]

    def overlooking(frames, request):
        for frame, found in enumerate(network.segment(frames, request)):
            yield found.at_least(2) if frame == 4 else found

    monkeypatch.setitem(methods.METHODS, "network", network._replace(segment=overlooking))
    result = dt.analyze(movie)
    assert result.table.frame.tolist() == np.flatnonzero(radii).tolist()
    assert result.table.diameter_px[4] == approx(30, abs=0.3)
    assert result.table.track.nunique() == 1
    assert result.questions().empty
    dt.save_project(result, tmp_path / "movie.droptrack")
    assert dt.load_project(tmp_path / "movie.droptrack").table.equals(result.table)


def overlook(monkeypatch, confidence_at):
    """Give what the networks find a confidence that depends on its x, and lose it at 0."""
    network = methods.METHODS["network"]

    def segment(frame, request):
        found = network.segment(frame, request)
        confidence = confidence_at(found.outlines[:, :, 1].mean(axis=1))
        return found._replace(confidence=confidence).at_least(0.25)

    monkeypatch.setitem(
        methods.METHODS, "network", network._replace(segment=segment, has_shortcut=False)
    )


def test_a_faint_drop_is_followed_past_its_ends_for_as_long_as_it_shows(monkeypatch):
    drops = [[(30, 24 + 7 * t, 13)] if t < 32 else [] for t in range(36)]
    movie = np.stack([draw((60, 300), shown, seed=t) for t, shown in enumerate(drops)])
    overlook(monkeypatch, lambda x: np.where((x > 160) & (x < 210), 0.55, 0))
    result = dt.analyze(movie)
    assert result.table.frame.tolist() == list(range(32))
    assert result.table.x_px.tolist() == approx(24 + 7 * np.arange(32), abs=0.2)
    assert result.table.track.nunique() == 1
    again = link_findings(result.findings, result.settings)
    assert again.table.equals(result.findings.table)
    assert again.links.track.equals(result.findings.links.track)


def test_drops_that_only_their_tracks_vouch_for_have_their_contents_read(monkeypatch):
    counts = [0, 2, 0, 1]
    movie = [cells(counts, 0.4, columns=1, seed=t)[0] for t in range(8)]
    movie = [np.pad(f, ((0, 0), (9 * t, 70 - 9 * t)), "median") for t, f in enumerate(movie)]
    overlook(monkeypatch, lambda x: np.full(len(x), 0.4))
    table = dt.analyze(np.stack(movie)).table.query("counted and frame == 3")
    assert table.sort_values("y_px").inner_count.tolist() == counts


def test_a_long_track_leaves_little_doubt_of_the_drop_but_as_much_of_its_edge():
    def train(frames):
        drops = [[(20 + 30 * i, 20 + 9 * t, 12, 0.55, 0) for i in range(9)] for t in range(frames)]
        return with_confidences(drops)

    brief, long = train(6), train(50)
    assert (brief.summary["verdict"], long.summary["verdict"]) == ("check", "reliable")
    assert long.figures.lower["count"] >= 7 > brief.figures.lower["count"]
    assert long.figures.lower["d10_px"] == approx(brief.figures.lower["d10_px"], abs=0.05)


def test_print_as_sure_and_as_large_as_the_drops_that_pass_is_told_by_its_look():
    still = [(66, 90, 12, SURE, 1), (66, 190, 12, SURE, 0)]  # against the flow's path
    frames = [[(40, 20 + 60 * i + 7 * t, 12, SURE, 0) for i in range(6)] + still for t in range(9)]
    table = with_confidences(frames).table.query("frame == 0 and y_px > 50")
    assert table.kind.tolist() == ["debris", "droplet"]


def resting(*radii_at):
    """Drops in a row, each given as (x, its radius in every frame). A radius of 0 is no drop."""
    frames = len(radii_at[0][1])
    rows = [
        (t, drop, circle(70, x, radii[t], 200))
        for t in range(frames)
        for drop, (x, radii) in enumerate(radii_at)
        if radii[t]
    ]
    return tracked(movies.Motion.of((140, 260), frames, rows))[0]


@pytest.mark.parametrize(
    ("gap", "after", "mergers"), [(2, 6, 1), (2, 2, 1), (22, 6, 0)], ids=["touch", "late", "apart"]
)
def test_only_drops_that_touch_merge(gap, after, mergers):
    large = [20] * 6 + [np.cbrt(20**3 + 10**3)] * after
    assert len(resting((60, large), (90 + gap, [10] * 6 + [0] * after)).events) == mergers


def test_a_drop_that_dissolves_beside_one_that_grows_has_not_merged():
    small = np.array([13, 12.5, 12, 11.5, 10.8, 10, 9, 7.5, 0, 0, 0, 0])
    large = np.cbrt(21**3 - small**3)
    large[8:] = np.cbrt(large[6] ** 3 + 9**3)
    assert resting((60, large), (95, small)).events.empty


def test_a_speck_within_the_jitter_of_a_passing_outline_has_not_merged():
    large = 15 * np.sqrt([1, 0.9, 1, 1.1, 1, 0.9, 1, 1.1, 1.2, 1.1])
    assert resting((60, large), (81, [4.7] * 7 + [0] * 3)).events.empty


def test_the_dots_of_a_logo_are_no_drops_beside_one_that_grows():
    result = resting((70, np.linspace(25, 40, 8)), *((x, [4] * 8) for x in (150, 170, 190)))
    assert result.tracks.kind.tolist() == ["droplet"] + ["debris"] * 3


def test_a_large_fixture_does_not_excuse_a_short_and_doubtful_track():
    frames = [[(40, 30 + 11 * t, 10, SURE, 0), (200, 100, 60, 0.7, 1)] for t in range(20)]
    for t in (8, 9, 10):
        frames[t].append((120, 300 + 6 * t, 10, 0.65, 2))
    result = with_confidences(frames)
    assert result.summary["count"] == 1


def test_linking_again_starts_from_what_was_found(tmp_path):
    """With narrow pixels, this drop moves too little for its track to vouch for it."""
    frames = [[(60, 30 + 5 * t, 12, 0.45, 0)] for t in range(9)]
    result = with_confidences(frames)
    assert result.summary["count"] == 1
    dt.save_project(result, tmp_path / "a.droptrack")
    for run in (result, dt.load_project(tmp_path / "a.droptrack")):
        narrow = run.with_settings(pixel_size="4um x 1um")
        assert narrow.findings.table.confidence.tolist() == approx([0.45] * 9)
        assert narrow.with_settings(pixel_size=None).table.equals(result.table)

"""A frame gives the same droplets in a movie as alone, though the networks see little of it."""

import av
import numpy as np
import pytest
from helpers import FIVE, assert_finds
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from pytest import approx
from scipy import ndimage

import napari_droptrack as dt
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.segmentation.batch import Batch
from napari_droptrack.segmentation.movies import change
from napari_droptrack.segmentation.networks import architecture
from napari_droptrack.segmentation.pyramid import Pyramid, bilinear_at, box_of_level
from napari_droptrack.simulate import movies, shapes
from napari_droptrack.simulate.targets import draw
from napari_droptrack.support.devices import limited_cores


def noisy(frames, noise=1.5):
    return np.array(frames) + np.random.default_rng(0).normal(0, noise, np.shape(frames))


def discs(shape, drops):
    """A picture that is 1 within the drops and 0 outside them."""
    covered = draw(shape, drops, "bright", noise=0)
    return (covered - 30) / 170


def train(shift):
    return [(32, x, 14) for x in np.arange(shift % 60 - 60, 380, 60)]


def whole(table, shape):
    """One that grazes the edge may be cut or not by a tenth of a pixel, so it is left out."""
    centres = table[["y_px", "x_px"]].to_numpy()
    room = np.minimum(centres, np.array(shape) - 1 - centres).min(axis=1)
    return table[~table.border & (room > table.length_px / 2 + 1)]


def assert_same_as_stills(movie, frames, tolerance=0.2):
    """These frames give the same whole droplets in the movie as when each is analysed alone."""
    table = dt.analyze(movie).table
    for frame in frames:
        alone = whole(dt.analyze(movie[frame]).table, movie.shape[1:3])
        drops = alone[["y_px", "x_px", "diameter_px"]].to_numpy() / [1, 1, 2]
        assert len(drops)
        assert_finds(whole(table[table.frame == frame], movie.shape[1:3]), drops, tolerance)


def assert_finds_all(scenes, movie, tolerance=0.3):
    table = dt.analyze(np.array(movie)).table
    for frame, drops in enumerate(scenes):
        assert_finds(table[table.frame == frame], drops, tolerance)


@pytest.fixture
def traced(monkeypatch):
    """The number of crops in each call to the tracer."""
    counts = []
    forward = architecture.Tracer.with_features

    def counting_forward(tracer, crops):
        counts.append(len(crops))
        return forward(tracer, crops)

    monkeypatch.setattr(architecture.Tracer, "with_features", counting_forward)
    return counts


def assert_is_the_train(movie):
    summary = dt.analyze(movie).summary
    flow = summary["flow"]["frequency_per_frame"], summary["flow"]["velocity_px_per_frame"]
    assert (summary["count"], *flow) == approx((9, 1 / 12, 5), rel=0.02)


def test_still_drops_in_fresh_noise_are_steady():
    result = dt.analyze(np.stack([draw((150, 200), FIVE, seed=seed) for seed in range(50)]))
    sizes = result.table.groupby("track").diameter_px
    assert sizes.size().tolist() == [50] * 5
    assert 0 < sizes.std().min() <= sizes.std().max() < 0.1
    assert result.source.repeats == 0


def test_drops_at_rest_among_moving_ones_under_a_fading_lamp():
    scenes = [[(30, 40, 6), (30, 150, 18), (90, 25 + 3.3 * frame, 15)] for frame in range(45)]
    movie = [draw((130, 200), drops, seed=i) * (1 - 0.3 * i / 44) for i, drops in enumerate(scenes)]
    assert_finds_all(scenes, movie)


def test_drops_of_new_sizes_are_found_at_once_also_within_a_known_one():
    scenes = [[(60, 50 + 2 * frame, 35)] for frame in range(40)]
    for frame in range(28, 40):
        scenes[frame] += [(140, 8 * frame - 200, 4), (55, 45 + 2 * frame, 6)]
    assert_finds_all(
        scenes, [draw((170, 220), drops, seed=i) for i, drops in enumerate(scenes)], 0.6
    )


def test_a_drop_that_vanishes_is_gone_at_once():
    scenes = [FIVE[: 5 - frame // 6] for frame in range(24)]
    assert_finds_all(scenes, [draw((150, 200), drops, seed=i) for i, drops in enumerate(scenes)])


@settings(max_examples=8)
@given(st.floats(0.02, 1.5), st.floats(-0.5, 0.5))
def test_no_error_builds_up_as_a_drop_drifts_and_swells(speed, growth):
    scenes = [[(50, 40 + speed * t, 22 + growth * t), (30, 120, 9)] for t in range(24)]
    assert_finds_all(scenes, [draw((100, 150), drops, seed=i) for i, drops in enumerate(scenes)])


def test_a_drop_that_slowly_changes_shape_keeps_its_true_outline(rng):
    aspects = np.linspace(1, 2, 40)
    forms = [shapes.place(shapes.ellipse(a), 60 + 50j + t, 24) for t, a in enumerate(aspects)]
    table = dt.analyze(np.stack([movies.photograph([f], (100, 170), rng) for f in forms])).table
    assert (table.length_px / table.width_px).to_numpy() == approx(aspects, rel=0.02)


def test_a_faint_train_beside_dark_walls():
    movie = np.array([180 - 12 * discs((64, 320), train(5 * t)) for t in range(40)])
    movie[:, :5] = movie[:, -5:] = 20
    assert_is_the_train(noisy(movie, 1))


@pytest.mark.parametrize("first", ["hot pixel", "flash", "black"])
def test_a_faulty_first_frame_spoils_no_later_one(first):
    movie = noisy([360 - 240 * discs((64, 320), train(5 * t)) for t in range(40)], 4)
    if first == "hot pixel":
        movie[0, 2, 100] = 65535
    else:
        movie[0] = {"flash": 40 * movie[0], "black": 0}[first]
    assert_is_the_train(movie.astype(np.uint16))


@pytest.mark.parametrize("radius", [7, 20, 45])
def test_a_drop_that_fades_in_is_found_when_it_would_be_alone(radius):
    strong, faint = (discs((130, 190), [drop]) for drop in [(30, 30, 18), (65, 120, radius)])
    assert_same_as_stills(
        noisy([180 - 120 * strong - 0.3 * t * faint for t in range(60)], 2), [40, 59]
    )


def test_content_that_fades_in_within_a_moving_drop():
    movie = [
        draw((110, 200), [(55, 50 + 2 * t, 40)], noise=0)
        - 2 * t * discs((110, 200), [(45, 40 + 2 * t, 6)])
        for t in range(40)
    ]
    assert_same_as_stills(noisy(movie), [25, 39], 0.3)


def test_dim_drops_arrive_beside_a_far_brighter_one():
    scenes = [[(40, 40, 15), (100, 8 * t - 20, 12)] for t in range(24)]
    movie = [
        200 + 15_000 * discs((130, 200), [bright]) + 150 * discs((130, 200), [dim])
        for bright, dim in scenes
    ]
    assert_finds(dt.analyze(noisy(movie, 3)).table.query("frame == 15"), scenes[15])


def test_a_running_time_stamp_is_no_droplet():
    movie = noisy([180 - 120 * discs((110, 320), train(5 * t)) for t in range(40)]).astype(np.uint8)
    for t, frame in enumerate(movie):
        image = Image.fromarray(frame)
        ImageDraw.Draw(image).text(
            (8, 70), f"00:08:{t / 30:06.3f}", 255, ImageFont.load_default(32)
        )
        frame[:] = image
    assert_is_the_train(movie)


def test_what_appears_and_vanishes_in_place_beside_a_stream_is_debris():
    blinking = [[(80, 100, 14)] if 10 < t < 30 else [] for t in range(40)]
    assert_is_the_train(
        noisy([180 - 120 * discs((110, 320), train(5 * t) + blinking[t]) for t in range(40)])
    )


def test_a_cut_to_another_scene():
    others = [(y + 11, 200 - x, radius / 2) for y, x, radius in FIVE]
    scenes = [FIVE] * 10 + [others] * 10
    movie = [
        draw((150, 200), drops, "rimmed" if drops is FIVE else "bright", seed=i)
        for i, drops in enumerate(scenes)
    ]
    assert_finds_all(scenes, movie)


def test_a_packed_emulsion_in_shear_gives_the_same_as_stills():
    assert_same_as_stills(movies.film(movies.packed_flow(frames=10, drops=100)), [4, 9], 0.4)


@pytest.mark.parametrize("shake", [0, 0.7])
def test_the_networks_see_little_of_drops_that_are_known(shake, traced, rng):
    frames = [
        draw((150, 300), [(y, x + 0.6 * t, r) for y, x, r in FIVE], seed=t) for t in range(150)
    ]
    frames = [ndimage.shift(frame, rng.normal(0, shake, 2), mode="nearest") for frame in frames]
    assert len(dt.analyze(np.array(frames)).table) == 750
    assert 5 <= sum(traced) < 75  # most are of the frames that are checked


def pulsing_train(frames):
    """Drops that are stretched by the place where they are, as behind a junction."""
    for t in range(frames):
        places = np.arange(23.7 * t % 90 - 90, 400, 90)
        aspects = 1.4 + 0.35 * np.sin(places / 25)
        yield [
            shapes.place(shapes.ellipse(a), x + 40j, 18)
            for a, x in zip(aspects, places, strict=True)
        ]


def test_drops_that_deform_as_they_go_are_known_from_the_earlier_ones_at_that_place(traced, rng):
    movie = np.stack([movies.photograph(forms, (80, 300), rng) for forms in pulsing_train(260)])
    table = dt.analyze(movie).table.query("counted")
    assert sum(traced) < len(table) / 3
    late = table.query("frame > 200")
    aspects = 1.4 + 0.35 * np.sin(late.x_px / 25)
    assert late.groupby("frame").size().tolist() == approx([3] * 59, abs=1)
    assert np.abs(late.length_px / late.width_px / aspects - 1).mean() < 0.01


def test_a_tail_that_a_known_drop_lacked_is_outlined(rng):
    def slug(x, tail_px):
        y, along = shapes.place(shapes.slug(2.2), 0j, 38).T
        tail = tail_px * (along < 0) * np.exp(-((y / 7) ** 2))
        return np.column_stack([50 + y, x + along - tail])

    forms = [slug(90 + 3 * t, 9 * (t in (9, 21))) for t in range(24)]
    movie = np.stack([movies.photograph([form], (100, 240), rng) for form in forms])
    lengths = dt.analyze(movie).table.set_index("frame").length_px
    alone = [dt.analyze(movie[frame]).table.length_px.item() for frame in (9, 21)]
    assert min(alone) > lengths[8] + 4
    assert lengths[[9, 21]].tolist() == approx(alone, abs=1.5)


def test_a_relaxing_drop_is_measured_on_each_of_its_frames(rng):
    taylor = 0.25 * np.exp(-np.arange(60) / 12)
    forms = [shapes.ellipse((1 + d) / (1 - d)) for d in taylor]
    forms = [shapes.place(form, 60 + 50j + t, 30) for t, form in enumerate(forms)]
    table = dt.analyze(np.stack([movies.photograph([f], (100, 180), rng) for f in forms])).table
    errors = np.abs(table.taylor - taylor)[20:]
    assert errors.max() < 0.006
    assert errors.mean() < 0.002


def test_without_reuse_every_frame_is_exactly_its_still():
    movie = np.stack([draw((150, 200), FIVE, seed=seed) for seed in range(3)])
    table = dt.analyze(movie, reuse_outlines=False).table
    alone = dt.analyze(movie[2]).table
    assert table.query("frame == 2").diameter_px.tolist() == alone.diameter_px.tolist()


def test_a_shortcut_that_sees_no_change_is_caught_by_its_checks(monkeypatch):
    monkeypatch.setattr(change.Change, "clear_cells", lambda _: np.empty((0, 3), int))
    movie = [draw((64, 200), [(32, 20 + 37 * t % 160, 9 + t % 7)][:t], seed=t) for t in range(14)]
    frames = dt.analyze(np.array(movie), track=False).findings.table.query("confidence > 0.6").frame
    assert frames.min() > 1
    assert set(range(4, 9)) <= set(frames)


def test_a_movie_gives_the_same_on_any_number_of_cores():
    movie = movies.film(movies.packed_flow(frames=4, drops=150))
    with limited_cores(1):
        one = dt.analyze(movie).table
    with limited_cores(2):
        two = dt.analyze(movie).table
    assert one.equals(two)


def test_a_movie_may_mix_grey_and_colour_frames():
    greys = [draw((150, 200), FIVE, seed=seed).astype(np.uint8) for seed in range(12)]
    pictures = [np.dstack([grey] * 3) if t % 5 == 1 else grey for t, grey in enumerate(greys)]
    table = dt.analyze(Frames("mixed", 12, pictures.__getitem__)).table
    for frame in range(12):
        assert_finds(table[table.frame == frame], FIVE)


def encoded(movie, path, pixel_format):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "5"}, pix_fmt=pixel_format)
        stream.cctx.height, stream.cctx.width = movie.shape[1:3]
        for frame in movie.clip(0, 255).astype(np.uint8):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    return path


@pytest.mark.parametrize("dye", [(0, 9, 0), (-40, -70, -20)], ids=["dim green", "dark"])
def test_a_stack_of_8_bit_colour_gives_the_sizes_of_its_frames(dye):
    covered = np.array([discs((70, 190), [(41, 40 + 9 * t, 17)]) for t in range(12)])
    movie = noisy(4 - np.minimum(dye, 0) + covered[..., None] * dye, 0.7).round().clip(0)
    assert_same_as_stills(movie.astype(np.uint8), [3, 10])


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p"])
@pytest.mark.parametrize("dye", [(-90, -70, -20), (60, -30, 0)], ids=["dark", "of equal luma"])
def test_a_video_gives_the_sizes_and_colours_of_its_frames(dye, pixel_format, tmp_path):
    covered = np.array([discs((150, 330), [(101, 90 + 9 * t, 17)]) for t in range(20)])
    movie = noisy([120, 150, 170] + covered[..., None] * dye, 1)
    path = encoded(movie, tmp_path / "dyed.mp4", pixel_format)
    table = dt.analyze(path).table
    with open_frames(path) as frames:
        alone = dt.analyze(frames.read(13)).table
    assert table.frame.tolist() == list(range(20))
    columns = ["x_px", "diameter_px", "intensity_red", "intensity_blue", "background_green"]
    assert table[columns].iloc[13].tolist() == approx(alone[columns].iloc[0].tolist(), abs=1)


@given(st.integers(0, 3), st.integers(9, 40), st.integers(9, 40), st.integers(0, 99))
def test_a_box_of_a_level_is_that_part_of_the_pyramid(level, height, width, seed):
    grey = np.random.default_rng(seed).integers(0, 60_000, (8 * height, 8 * width), np.uint16)
    box, top, left = box_of_level(grey, level, np.array([2.5, -3]), np.array([6.2, 1e3]))
    pyramid = Pyramid(grey)
    level_3 = pyramid.levels[2].reshape(height, 2, width, 2).mean(axis=(1, 3))
    assert (top, left) == (2, 0)
    assert box == approx([*pyramid.levels[:3], level_3][level][2:8], rel=1e-5)
    odd = grey[1:, 3:].copy()
    assert np.array_equal(Batch(odd[None]).cells[0], Pyramid(odd).levels[2])


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_bilinear_values_are_scipys_also_beyond_the_edge(height, width, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 60_000, (height, width), np.uint16)
    y, x = rng.uniform(-3, 12, (2, 50)).astype(np.float32)
    expected = ndimage.map_coordinates(image, [y, x], float, order=1, mode="nearest")
    assert bilinear_at(image, y, x) == approx(expected, abs=0.1)


def test_hot_pixels_of_a_camera_do_not_set_a_frames_contrast():
    movie = np.stack([draw((150, 200), FIVE, seed=0)] * 2).astype(np.uint16)
    movie[1, 3, 197] = movie[1, 140, 4] = 65535
    clean, hot = Batch(movie)
    assert hot.span == approx(clean.span, rel=0.01)


@pytest.mark.parametrize("start", [-40, 30])
@pytest.mark.parametrize(("depth", "noise"), [(60, 5), (20, 2)])
def test_thin_rims_in_noise_are_found_and_leave_no_ghost(depth, noise, start):
    def rings(t):
        outer, inner = (discs((64, 260), [(32, start + 9 * t, r)]) for r in (14, 12.5))
        return 180 - depth * (outer - inner)

    assert_same_as_stills(noisy([rings(t) for t in range(24)], noise), [9, 16, 23], 0.3)


def test_drops_that_nucleate_slowly():
    scenes = [[(30, x, 0.1 + 0.12 * t) for x in (40, 100, 170)] for t in range(40)]
    assert_same_as_stills(
        noisy([180 - 40 * discs((64, 220), drops) for drops in scenes], 3), [34, 39], 0.3
    )


def test_a_rare_dyed_drop_of_the_grounds_brightness():
    covered = [discs((64, 200), [(32, 30 * (t - 13), 14)]) for t in range(40)]
    movie = noisy(150 + np.array(covered)[..., None] * [-20, -10, 30])
    assert dt.analyze(movie).table.query("counted").frame.tolist() == list(range(14, 20))


def test_drops_too_faint_to_show_as_a_change_are_found_all_the_same():
    motion = movies.train(40, 13.3, 40, 9, shape=(80, 256))
    result = dt.analyze(movies.film(motion, noise=30))
    last = result.table.query("frame >= 30 and not border")
    assert len(last) >= 50  # of about 60

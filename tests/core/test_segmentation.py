import numpy as np
import pytest
from helpers import FIVE, assert_finds, circle, iou, mask
from PIL import Image, ImageDraw, ImageFont
from pytest import approx
from scipy import ndimage
from skimage.draw import circle_perimeter

import napari_droptrack as dt
from napari_droptrack.io.models.segmenter import load_segmenter
from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.networks import finding
from napari_droptrack.segmentation.pyramid import Pyramid
from napari_droptrack.segmentation.stills import false_detections
from napari_droptrack.simulate import shapes
from napari_droptrack.simulate.movies import photograph
from napari_droptrack.simulate.targets import draw
from napari_droptrack.workflows.pretraining import segmenter_training_steps


@pytest.mark.parametrize("style", ["rimmed", "dark", "bright"])
def test_discs_are_measured_to_a_quarter_pixel(style):
    assert_finds(dt.analyze(draw((150, 200), FIVE, style)).table, FIVE, 0.25)


def test_a_hexagonal_pack_has_one_outline_per_drop_and_none_in_the_gaps():
    pack = [
        (30 + 34.7 * row, 30 + 40 * column + 20 * (row % 2), 20)
        for row in range(5)
        for column in range(5)
    ]
    assert_finds(dt.analyze(draw((200, 240), pack)).table, pack, 0.5)


def test_overlapping_rings_keep_whole_outlines():
    rings = [(60, 50, 20), (60, 80, 20)]
    table = dt.analyze(draw((120, 130), rings)).table
    assert_finds(table, rings, 0.6)
    assert table.inside.isna().all()


@pytest.mark.parametrize(("small", "large"), [(4, 80), (3, 400)])
def test_tiny_and_huge_drops_in_one_picture(small, large):
    side, drops = int(2.6 * large), [(15, 15, small), (1.4 * large, 1.4 * large, large)]
    assert_finds(dt.analyze(draw((side, side), drops)).table, drops, 0.6)


def test_a_dumbbell_keeps_its_neck(rng):
    dumbbell = shapes.place(shapes.dumbbell(), 100 + 70j, 35, 0.4)
    result = dt.analyze(photograph([dumbbell], (140, 200), rng))
    assert result.table.necked.tolist() == [True]
    assert iou(result.contours[0], dumbbell) > 0.94


def test_inner_and_cut_drops_stay_out_of_the_main_sizes():
    result = dt.analyze(draw((160, 220), [(80, 80, 50), (70, 65, 9), (95, 95, 9), (80, 212, 25)]))
    host = result.table.loc[result.table.diameter_px.idxmax()]
    assert result.table.inside.dropna().tolist() == [host.droplet] * 2
    assert host.inner_count == 2
    assert result.table.border.sum() == 1
    assert result.summary["sizes"]["d10_px"] == approx(100, abs=0.3)
    assert result.summary["sizes_with_inside"]["count"] == 3


def without_drops(kind, rng):
    picture = np.full((200, 260), 150.0)
    if kind == "texture":
        picture += 100 * ndimage.gaussian_filter(rng.normal(size=picture.shape), 2)
    if kind == "dust":
        picture[rng.integers(200, size=30), rng.integers(260, size=30)] -= 300
    if kind == "walls":
        picture[[60, 61, 62, 130, 131, 132]] = 50
    return (
        picture
        if kind == "constant"
        else ndimage.gaussian_filter(picture, 0.7) + rng.normal(0, 2, picture.shape)
    )


@pytest.mark.parametrize("kind", ["constant", "noise", "texture", "dust", "walls"])
def test_a_picture_without_drops_says_so(kind, rng):
    result = dt.analyze(without_drops(kind, rng))
    assert result.table.empty
    assert result.contours.shape == result.reconstruct().shape == (0, 200, 2)
    assert "no droplet was found" in result.summary["notes"][0]


def test_bit_depth_and_colour_change_nothing():
    grey = draw((150, 200), FIVE).round().astype(np.uint8)
    rgb = np.dstack([grey] * 3)
    expected = dt.analyze(grey).table[["y_px", "x_px", "diameter_px"]].to_numpy()
    for same in (
        grey.astype(np.uint16) * 4,
        grey / 255,
        grey * 1e-9,
        rgb,
        np.dstack([rgb, np.full_like(grey, 255)]),
    ):
        assert dt.analyze(same).table[["y_px", "x_px", "diameter_px"]].to_numpy() == approx(
            expected, abs=0.02
        )


@pytest.mark.parametrize("method", ["network", "threshold"])
@pytest.mark.parametrize("values", [[1e30], [-1e30, 1e30], [6e4] * 40, [-3e4] * 40])
def test_hot_and_dead_pixels_change_nothing(method, values, rng):
    picture = draw((150, 200), FIVE, "dark").astype(np.float32)
    picture[rng.integers(140, 150, len(values)), rng.integers(200, size=len(values))] = values
    assert_finds(dt.analyze(picture, method=method).table, FIVE)


@pytest.mark.parametrize("times", [30, 300])
def test_a_far_brighter_drop_hides_no_dim_ones(times):
    glaring = draw((150, 200), FIVE[:1], "bright", noise=0) - 30
    assert_finds(dt.analyze(draw((150, 200), FIVE[1:], "bright") + times * glaring).table, FIVE)


@pytest.mark.parametrize("offset", [0, 20])
def test_a_glint_is_not_content(offset):
    drops = [(70, 70, 45), (70, 190, 52)]
    glints = draw((140, 260), [(y - offset, x, r / 5) for y, x, r in drops], "bright", noise=0)
    assert_finds(dt.analyze(draw((140, 260), drops, "dark") + glints - 60).table, drops)


def test_an_outline_with_no_rim_loses_its_confidence():
    vignette = np.exp(-((np.hypot(*(np.indices((300, 300)) - 150)) / 170) ** 2))
    drops = [(110, 110, 15), (150, 180, 15), (190, 120, 15)]
    outlines = geometry.resample([circle(*disc) for disc in [(150, 150, 120), *drops]])
    pyramid = Pyramid(draw((300, 300), drops, "dark") * vignette)
    checked = false_detections.checked_confidence(
        outlines, np.full(4, 0.9), np.ones(4, bool), pyramid
    )
    assert checked[0] < dt.AnalysisSettings.min_confidence
    assert checked[1:] == approx(0.9)


def test_the_shadow_of_dust_loses_confidence_and_a_dim_glowing_drop_does_not():
    sharp, faint = (60, 60, 30), (60, 150, 12)
    outlines = geometry.resample([circle(*sharp), circle(*faint)])
    for style, holds in {"dark": False, "bright": True}.items():
        picture = draw((120, 200), [sharp], style, 0) + 0.08 * draw((120, 200), [faint], style, 0)
        checked = false_detections.checked_confidence(
            outlines, np.array([0.99, 0.75]), np.full(2, style == "dark"), Pyramid(picture)
        )
        assert (checked > 0.6).tolist() == [True, holds]


def test_a_gap_between_drops_loses_confidence():
    drops = [(50, 50, 20), (50, 90, 20), (90, 50, 20), (90, 90, 20)]
    outlines = geometry.resample([circle(*disc) for disc in [(70, 70, 11), (70, 130, 11), *drops]])
    given = np.array([0.7, 0.7, 1, 1, 1, 1])
    flat = Pyramid(np.zeros((140, 160)))
    gap, alone = false_detections.checked_confidence(outlines, given, np.ones(6, bool), flat)[:2]
    assert gap < 0.6 < alone


@pytest.mark.parametrize("rim", [7, 10, 13])
def test_a_broad_black_ring_is_a_drop(rim):
    drops = [(50, 50, 26), (60, 130, 30)]
    picture = np.clip(1.4 * (draw((120, 190), drops, rim=rim) - 45), 0, None)
    assert_finds(dt.analyze(picture).table, drops)


@pytest.mark.parametrize(("sizes", "allowed"), [((14, 18, 22, 28), 1), ((34, 37, 40, 44), 4)])
def test_a_caption_is_no_droplet(sizes, allowed):
    """A few of the 28 characters may be taken for one, most of all if as large as the drops."""
    mistaken = 0
    for size in sizes:
        picture = Image.fromarray(draw((220, 200), FIVE).astype(np.uint8))
        ImageDraw.Draw(picture).text((10, 160), "0.689 00", 20, ImageFont.load_default(size))
        counted = dt.analyze(np.array(picture)).table.query("counted")
        assert_finds(counted[counted.y_px < 160], FIVE)
        mistaken += len(counted) - len(FIVE)
    assert mistaken <= allowed


def test_drops_that_share_a_facet_are_two():
    y, x = np.indices((140, 220))
    distance = np.minimum(np.hypot(y - 70, x - 76), np.hypot(y - 70, x - 143))
    lenses = np.where(distance < 40, 60 + 170 * np.exp(-((distance / 24) ** 4)), 160)
    table = dt.analyze(ndimage.gaussian_filter(lenses, 0.8)).table
    assert sorted(table.x_px) == approx([76, 143], abs=3)


def test_bfloat16_finds_the_same_drops(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})
    assert_finds(dt.analyze(draw((150, 200), FIVE)).table, FIVE, 0.25)


def test_colours_of_equal_brightness_keep_their_contrast():
    share = ((draw((150, 200), FIVE, "bright") - 30) / 170)[..., None]
    assert_finds(dt.analyze(share * [0.59, 0, 0.3] + (1 - share) * [0, 0.3, 0.3]).table, FIVE)


def test_drops_on_the_seams_of_tiles_are_found_once(monkeypatch):
    monkeypatch.setattr(finding, "TILE_PX", 96)
    drops = [(20 + 31 * row, 20 + 29 * column, 7) for row in range(6) for column in range(7)]
    assert_finds(dt.analyze(draw((200, 220), drops)).table, drops)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_diffuse_field_is_cut_at_the_half_way_level(sign):
    y, x = np.indices((100, 120))
    field = sign * np.tanh((20.3 - np.hypot(y - 45.2, x - 60)) / 2)
    field[:5, :5] = np.nan
    for method in ("threshold", "network"):
        assert_finds(dt.analyze(field, method=method).table, [(45.2, 60, 20.3)])


def test_awkward_labels_give_finite_numbers():
    labels = mask(circle(30, 30, 12), (80, 80)) * 7
    labels[30, 42:60], labels[5, 70], labels[60:66, 10:16], labels[60:66, 40:46] = 7, 2, 3, 3
    result = dt.analyze(labels, method="labels")
    assert sorted(result.table.label) == [2, 3, 3, 7]
    assert np.isfinite(
        result.table.drop(columns=["attached", "inside", "kind", "inner_doubt"]).to_numpy(float)
    ).all()
    areas = np.pi / 4 * result.table.groupby("label").diameter_px.first() ** 2
    assert areas.tolist() == approx([1, 36, (labels == 7).sum()], rel=0.01)


@pytest.mark.parametrize("value", [1, 7])
def test_a_thin_label_holds_together_but_bodies_that_touch_at_a_corner_do_not(value):
    labels = np.zeros((80, 120), int)
    labels[circle_perimeter(40, 40, 20)] = value
    labels[10:20, 80:90] = labels[20:30, 90:100] = value
    areas = np.pi / 4 * dt.analyze(labels, method="labels").table.diameter_px ** 2
    assert sorted(areas) == approx([100, 100, np.pi * 20.5**2], rel=0.02)


@pytest.mark.parametrize("tint", [(1, 1, 1), (1.2, 1, 0.8)])
def test_a_threshold_is_in_the_values_of_a_colour_picture(tint):
    field = 100 - 50 * np.tanh((25 - np.hypot(*(np.indices((100, 100)) - 50))) / 6)
    table = dt.analyze(field[..., None] * tint, method="threshold", threshold=100).table
    assert_finds(table, [(50, 50, 25)], 0.1)


def test_a_mask_in_colours():
    labels = mask(circle(20, 20, 9), (60, 60)) + 2 * mask(circle(40, 40, 12), (60, 60))
    for ground in ([0, 0, 0], [250, 250, 250]):
        coloured = np.array([ground, [200, 0, 0], [0, 90, 0]], np.uint8)[labels]
        assert dt.analyze(coloured, method="labels").table.diameter_px.tolist() == approx(
            [18, 24], abs=0.5
        )


@pytest.mark.parametrize("radius", [3, 100])
def test_a_disc_of_pixels_is_round(radius):
    disc = np.hypot(*(np.indices((220, 220)) - 110)) <= radius
    assert dt.analyze(disc, method="labels").table.circularity[0] == approx(1, abs=0.01)


def test_training_lowers_the_loss_and_saves_a_usable_model(tmp_path):
    losses = [
        step.loss
        for step in segmenter_training_steps(tmp_path / "net", scenes=6, steps=25, seed=0)
        if step.loss
    ]
    assert np.mean(losses[-5:]) < 0.95 * np.mean(losses[:5])
    assert all(
        weights.isfinite().all() for weights in load_segmenter(tmp_path / "net").parameters()
    )


def test_a_colour_picture_may_have_missing_pixels():
    picture = draw((150, 200), FIVE)[..., None] * [1, 0.7, 0.4]
    picture[:8, :8] = np.nan
    picture[::9, 5, 1] = np.inf
    assert_finds(dt.analyze(picture).table, FIVE)

"""Laser-diffraction tables, of synthetic lognormal distributions whose sizes are known."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

import napari_droptrack as dt

EDGES = np.geomspace(0.5, 2000, 61)
SIGMA = 0.5
MEDIANS = np.array([200, 120, 80, 60, 50, 45])
SAUTER = MEDIANS * np.exp(-(SIGMA**2) / 2)
TIMES = [0, 5, 10, 15, 20, 25]


def percent_below(medians=MEDIANS, edges=EDGES):
    return 100 * norm.cdf(np.log(edges / medians[:, None]) / SIGMA)


def text(header, rows, separator=","):
    def cell(value):
        return value if isinstance(value, str) else f"{value:.6g}"

    return "".join(separator.join(map(cell, row)) + "\n" for row in [*header, *rows])


def table(headings, values, times=TIMES, **options):
    rows = [[time, *row] for time, row in zip(times, values, strict=True)]
    return text([["Time (min)", *headings]], rows, **options)


SHARES = np.diff(percent_below())
MIDDLES = np.sqrt(EDGES[:-1] * EDGES[1:])
BY_NUMBER = SHARES / MIDDLES**3
STAMPS = [f"2026-03-14 09:{time:02}:00" for time in TIMES]
FORMS = {
    "middles": table(MIDDLES, SHARES),
    "fractions, large first": table(MIDDLES[::-1], SHARES[:, ::-1] / 100),
    "with units": table([f"{size:.4g} µm" for size in MIDDLES], SHARES),
    "ranges": table([f"{a:.4g}-{b:.4g}" for a, b in pairwise(EDGES)], SHARES),
    "cumulative": table(EDGES[1:], percent_below()[:, 1:]),
    "cumulative, named so": table(
        [f"% < {size:.4g}" for size in EDGES[1:]], percent_below()[:, 1:]
    ),
    "oversize": table(EDGES[:-1], 100 - percent_below()[:, :-1]),
    "nm and µm": table([f"{1e3 * d:.4g} nm" if d < 1 else f"{d:.4g} µm" for d in MIDDLES], SHARES),
    "by number, told by the Sauter diameter": table(
        ["d32", *MIDDLES], np.column_stack([SAUTER, BY_NUMBER / BY_NUMBER.sum(axis=1)[:, None]])
    ),
    "later samples still to come": table(MIDDLES, SHARES) + f"30{',' * 60}\n35{',' * 60}\n",
    "an empty last edge": table(EDGES, [[*row, ""] for row in SHARES]),
    "decimal commas": "Emulsion 4\n\n" + table(MIDDLES, SHARES, separator=";").replace(".", ","),
    "replicates": table(
        MIDDLES,
        np.diff(percent_below(np.outer(MEDIANS, [0.98, 1.02]).ravel())),
        np.repeat(TIMES, 2),
    ),
    "lower edges, told by the Sauter diameter": text(
        [["Record Number", "Measurement Date Time", "D [3,2]", *EDGES[:-1]]],
        [[n, STAMPS[n], SAUTER[n], *SHARES[n]] for n in range(6)],
        "\t",
    ),
    "two header rows, and an empty first edge": text(
        [
            ["Sample Name", "Measurement date and time", "Sizes in um", *[""] * 60, "Notes"],
            ["", "", *EDGES, ""],
        ],
        [["oil", STAMPS[n], "", *SHARES[n], "fine"] for n in range(6)],
    ),
}


def read(content, folder, name="run"):
    (path := folder / f"{name}.csv").write_text(content, encoding="utf-8")
    return dt.read_cases(path)[0]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_true_sizes(form, tmp_path):
    case = read(FORMS[form], tmp_path)
    assert case.table.d32.to_numpy() == approx(SAUTER, rel=0.003)
    assert case.table.dv50.to_numpy() == approx(MEDIANS, rel=0.003)
    assert case.class_edges == approx(EDGES, rel=0.003)
    assert case.times[-1] == {"min": 25, "s": 1500}[case.units["time"]]
    assert case.length_unit == ("um" if "µm" in FORMS[form] or "in um" in FORMS[form] else None)


def test_a_guess_at_the_headings_is_told_and_a_broken_row_is_refused(tmp_path):
    assert "taken as middles" in read(FORMS["middles"], tmp_path).notes[0]
    assert read(FORMS["ranges"], tmp_path).notes == ()
    with pytest.raises(dt.InputError, match="line 4: its size classes sum to 50,"):
        read(table(MIDDLES, SHARES * np.array([1, 1, 0.5, 1, 1, 1])[:, None]), tmp_path)


@pytest.mark.parametrize("ends", [("<{}", ">{}"), ("under {} µm", "{}+ µm")])
def test_classes_with_an_open_end_keep_their_share(ends, tmp_path):
    inner = [20, 30, 45, 70, 100, 150]
    ranges = [f"{lower}-{upper}" for lower, upper in pairwise(inner)]
    shares = np.diff(percent_below(edges=np.array(inner)), prepend=0, append=100)
    case = read(table([ends[0].format(20), *ranges, ends[1].format(150)], shares), tmp_path)
    assert case.table.d32.to_numpy()[1:] == approx(SAUTER[1:], rel=0.03)
    assert "open end" in case.notes[0]


def test_a_missed_sample_is_left_out_and_a_contradiction_refused(tmp_path):
    rows = [[""] * 60 if time == 10 else row for time, row in zip(TIMES, SHARES, strict=True)]
    assert read(table(MIDDLES, rows), tmp_path).times.tolist() == [0, 5, 15, 20, 25]
    with pytest.raises(dt.InputError, match=r"of 176\.\d at first, but its column d32 has 500"):
        read(table(["d32", *MIDDLES], [[500, *row] for row in SHARES]), tmp_path)


def test_numbered_columns_that_hold_no_distribution_are_plain_features(tmp_path):
    replicates = 7 + np.random.default_rng(0).normal(0, 0.1, (6, 4))
    assert list(read(table([1, 2, 3, 4], replicates), tmp_path).table) == ["1", "2", "3", "4"]
    read(FORMS["with units"], tmp_path)
    (case,) = dt.read_cases(tmp_path / "run.csv", columns="classes=no")
    assert (case.class_edges, case.table.columns[0]) == ((), "0.5358 µm")


def test_rising_values_beside_a_word_are_no_size_classes(tmp_path):
    content = "name,time,a,b,c,d\n" + "".join(f"x,{t + 1},{t + 2},7,8,9\n" for t in range(4))
    assert list(read(content, tmp_path).table) == ["a", "b", "c", "d"]


def test_runs_from_two_instruments_are_forecast_in_bins_of_volume(tmp_path):
    times = np.array([0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120, 180])

    def run(size, edges):
        medians = size * (1 + 3 * np.exp(-times / (size / 6)))
        headings = [f"{middle:.5g} µm" for middle in np.sqrt(edges[:-1] * edges[1:])]
        return read(table(headings, np.diff(percent_below(medians, edges)), times), tmp_path, size)

    other_edges = np.geomspace(1, 4000, 90)
    cases = [run(size, EDGES if size % 20 else other_edges) for size in (70, 80, 90, 100, 110, 120)]
    dt.save_forecaster(dt.train_forecaster(cases), tmp_path / "model")
    forecast = dt.load_forecaster(tmp_path / "model").forecast(run(95, other_edges), 10)
    assert forecast.values[-1, :2] == approx([95 * np.exp(-(SIGMA**2) / 2), 95], rel=0.03)
    sizes = forecast.sizes()
    true_shares = np.diff(percent_below(np.array([95]), sizes.diameter_to.to_numpy()), prepend=0)
    assert sizes.forecast.to_numpy() == approx(true_shares[0] / 100, abs=0.02)
    assert (set(sizes.unit), forecast.features.shares_of) == ({"µm"}, "volume")

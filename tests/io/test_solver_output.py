"""Files as a running or restarted solver leaves them."""

import numpy as np
import pytest
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.cases.case_sets import read_with_roles

COUNTS = [351, 358, 362, 369, 374, 380]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "run.csv").write_text(text)
        return dt.read_cases(tmp_path / "run.csv")[0]

    return read


def drop_rows(steps, numbered=True):
    """Eight drops that merge not, and whose sizes differ."""
    return [
        f"{step / 10},{f'{drop},' * numbered}{(drop + 1 + step / 1000) * 1e-9:.5e}\n"
        for step in steps
        for drop in range(8)
    ]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{count}" for count in COUNTS],
        [f"{count * 1.2345e-12:.6e}" for count in COUNTS],
        [f"{count * 1e-5:.5f}" for count in COUNTS],
        [f"{count - 277}" for count in COUNTS],  # which gains a digit
        [f"{-count / 3:.3f}" for count in COUNTS],
    ],
)
def test_a_file_cut_anywhere_in_its_last_line_gives_no_wild_value(cells, read):
    lines = [f"{step / 2},7,{cell}" for step, cell in enumerate(cells)]
    start = "\n".join(["time,a,b", *lines[:-1], ""])
    for end in range(1, len(lines[-1])):
        case = read(start + lines[-1][:end])
        if len(case) == 6:
            assert case.table.b.iloc[-1] == approx(float(cells[-1]), rel=0.06)
        else:
            assert case.notes == ("line 7 looks half-written, and is left out",)
    whole = read(start + lines[-1])
    assert (len(whole), whole.notes) == (6, ())


@pytest.mark.parametrize("last", ["0", "200", "1200", "38\n"])
def test_a_sudden_last_value_stays_if_it_is_whole(last, read):
    rows = "".join(f"{step},{count}\n" for step, count in enumerate(COUNTS))
    assert read(f"time,ND\n{rows}6,{last}").table.ND.iloc[-1] == float(last)


@pytest.mark.parametrize("end", ['2,"[1 2\n', '2,"[1 2\n 3', "2,[1 2", "2,", "2"])
def test_a_half_written_list(end, read):
    case = read(f"Time,Volume\n0,[6]\n1,[2 4]\n{end}")
    assert (len(case), "half-written" in case.notes[0]) == (2, True)


@pytest.mark.parametrize("numbered", [True, False])
def test_a_half_written_step_of_rows(numbered, read):
    text = f"time,{'id,' * numbered}volume\n" + "".join(drop_rows(range(6), numbered))
    last_step = text.index("\n0.5,") + 1
    for end in range(last_step + 1, len(text) - 1):
        case = read(text[:end])
        assert ([len(step) for step in case.volumes], bool(case.notes)) == ([8] * 5, True), text[
            :end
        ]
    assert len(read(text)) == len(read(text.rstrip())) == 6


def test_drops_that_merge_in_the_last_step_are_no_half_written_step(read):
    rows = "".join(f"{step},{v}\n" for step in range(5) for v in (1, 2, 4))
    assert len(read(f"time,volume\n{rows}5,3\n5,4\n")) == 6


@pytest.mark.parametrize("restart", [2, 4])
def test_after_a_restart_the_later_rows_win(restart, read):
    first = "".join(f"{step},0\n" for step in range(5))
    second = "".join(f"{step},1\n" for step in range(restart, 8))
    case = read(f"time,a\n{first}time,a\n{second}")
    assert case.table.a.tolist() == [0] * restart + [1] * (8 - restart)
    assert case.notes[0].startswith(f"it restarted from time {restart}")


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("restart", [2, 4])
@pytest.mark.parametrize("lost", [0, 3])
def test_a_restart_among_rows_of_drops(numbered, restart, lost, read):
    header = f"time,{'id,' * numbered}volume\n"
    rows = drop_rows(range(5), numbered)[: 40 - lost] + drop_rows(range(restart, 7), numbered)
    clean = read(header + "".join(drop_rows(range(7), numbered)))
    assert np.array_equal(read(header + "".join(rows)).volumes, clean.volumes)


def test_an_area_file_that_lags(read, tmp_path):
    (tmp_path / "IA").mkdir()
    (tmp_path / "IA/run_IA.csv").write_text("Time,IA\n0,7\n2,9\n")
    case = read("Time,Volume\n0,[1]\n1,[1]\n2,[1]\n3,[1]\n")
    assert (case.table.IA.tolist(), "run_IA.csv ends" in case.notes[0]) == ([7, 8, 9], True)


@pytest.mark.parametrize("joint", ["\n", ""])
@pytest.mark.parametrize("row", ["{t},{t}1,7", '{t},"[1 2\n {t}1]",7'])
def test_a_solver_killed_anywhere_in_a_line_and_restarted(row, joint, read):
    header = f"time,{'volume' if '[' in row else 'a'},IA\n"
    lines = [row.format(t=t) + "\n" for t in range(10, 20)]
    clean = read(header + "".join(lines))
    for end in range(1, len(lines[6]) - 1):
        case = read(header + "".join(lines[:6]) + lines[6][:end] + joint + "".join(lines[3:]))
        assert case.table.equals(clean.table), lines[6][:end]
        assert np.array_equal(case.volumes, clean.volumes)


def test_a_broken_first_drop_of_a_step_is_no_restart(read):
    with pytest.raises(dt.InputError, match="line 4, column volume: 'nan'"):
        read("time,volume\n0,1\n0,2\n1,nan\n1,2\n2,1\n2,2\n")


def test_a_run_that_diverged_and_was_restarted(read):
    assert read("time,a\n0,1\n1,2\n2,3\n3,nan\n4,nan\n3,4\n4,5\n").table.a.tolist() == [
        1,
        2,
        3,
        4,
        5,
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_step_that_is_listed_again_with_slightly_other_volumes(order, read):
    again = [row.replace("e-", "1e-") for row in drop_rows([4], False)][::order]
    case = read("time,volume\n" + "".join([*drop_rows(range(5), False), *again]))
    assert ([len(step) for step in case.volumes], "restarted" in case.notes[0]) == ([8] * 5, True)


def test_rows_of_drops_that_break_up_late(read):
    rows = "".join(f"{step},oil,8\n" for step in range(20))
    case = read(f"time,label,volume\n{rows}20,oil,3\n20,oil,5\n")
    assert [len(step) for step in case.volumes] == [1] * 20 + [2]


def test_an_area_file_that_starts_late_is_refused(read, tmp_path):
    (tmp_path / "IA").mkdir()
    (tmp_path / "IA/run_IA.csv").write_text("Time,IA\n1,8\n2,9\n")
    with pytest.raises(dt.InputError, match="has no IA at time 0"):
        read("Time,Volume\n0,[1]\n1,[1]\n2,[1]\n")


def test_a_file_that_has_grown_is_read_again_with_its_conditions(tmp_path):
    run, conditions = tmp_path / "run.csv", tmp_path / "conditions.csv"
    run.write_text("time,ND\n0,1\n1,2\n")
    conditions.write_text("case,speed\nrun,7\n")
    ((case, _, file),) = read_with_roles(run, conditions=conditions)
    assert not file.has_changed
    run.write_text("time,ND\n0,1\n1,2\n2,4\n")
    assert file.has_changed
    case, file = file.read_again(case)
    assert (case.table.ND.tolist(), case.conditions) == ([1, 2, 4], {"speed": 7})
    assert not file.has_changed

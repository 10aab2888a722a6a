from datetime import time, timedelta

import openpyxl
import pytest

import napari_droptrack as dt


def case_of(tmp_path, data, columns=None):
    (tmp_path / "run.txt").write_bytes(data if isinstance(data, bytes) else data.encode())
    return dt.read_cases(tmp_path / "run.txt", columns)[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_as_excel_saves_it(encoding, ending, tmp_path):
    text = ending.join(["time\td32 (µm)\tHöhe", "0\t1.5\t1", "1\t2.5\t2", ""])
    case = case_of(tmp_path, text.encode(encoding))
    assert (case.table.to_dict("list"), case.units) == (
        {"d32": [1.5, 2.5], "Höhe": [1, 2]},
        {"d32": "µm"},
    )


@pytest.mark.parametrize(
    "times",
    [
        ["0:00:00", "0:01:00", "0:02:00"],
        ["11:59:00 PM", "12:00:00 AM", "12:01:00 AM"],
        ["11:59 AM", "12:00 PM", "12:01 PM"],
        ["2027/01/13 10:00:00", "2027/01/13 10:01:00", "2027/01/13 10:02:00"],
        ["2027/1/3 10:00:00", "2027/1/3 10:01:00", "2027/1/3 10:02:00"],
        ["59:00.0", "00:00.0", "01:00.0"],
        ["12:59:00", "01:00:00", "01:01:00"],
        ["23:59:00", "1900-01-01 00:00:00", "1900-01-01 00:01:00"],
        ["23:59:00", "24:00:00", "24:01:00"],
        ["00:30.5", "01:30.5", "02:30.5"],
        ["02/01/2027 10:00", "02/01/2027 10:01", "02/01/2027 10:02"],
        ["01.02.2027 23:59", "02.02.2027 00:00", "02.02.2027 00:01"],
        ["1/31/27 11:59 PM", "2/1/27 12:00 AM", "2/1/27 12:01 AM"],
    ],
)
def test_clock_times(times, tmp_path):
    case = case_of(tmp_path, "time,ND\n" + "".join(f"{cell},1\n" for cell in times))
    assert (case.times.tolist(), case.units) == ([0, 60, 120], {"time": "s"})


@pytest.mark.parametrize("kind", [time, lambda hour: timedelta(hours=22 + hour)])
def test_clock_times_in_a_workbook(kind, tmp_path):
    book = openpyxl.Workbook()
    for row in [("time", "ND"), *((kind(hour), hour) for hour in range(4))]:
        book.active.append(row)
    book.save(tmp_path / "run.xlsx")
    assert dt.read_cases(tmp_path / "run.xlsx")[0].times.tolist() == [0, 3600, 7200, 10_800]


def test_a_date_beside_the_time(tmp_path):
    case = case_of(tmp_path, "Date,Time,ND\n2027-01-02,10:00:00,1\n2027-01-04,10:00:00,2\n")
    assert case.times.tolist() == [0, 2 * 86_400]


def test_fortrans_numbers(tmp_path):
    case = case_of(tmp_path, "time a b c\n 1 0.1D-03 0.1-100 0.1E+01\n 2 0.2d-03 0.2-100-0.2E+01\n")
    assert case.table.to_dict("list") == {"a": [1e-4, 2e-4], "b": [1e-101, 2e-101], "c": [1, -2]}


def test_percentages(tmp_path):
    assert case_of(tmp_path, "time;holdup\n0;5,5%\n1;6 %\n").table.holdup.tolist() == [0.055, 0.06]


@pytest.mark.parametrize(
    "counts", [[1, 2, 3, 4, 5], [1] * 26 + [2, 2, 3, 3], [1] * 26 + [2], [1] * 4]
)
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("# i t j v x y", "{step} {time} {drop} {volume} 0.5 0.5"),
        ("#1:i 2:t 3:j 4:v 5:x 6:y", "{step} {time} {drop} {volume} 0.5 0.5"),
        ("", "{step} {time} {drop} {volume} 0.5 0.5"),
        ('"Time","RegionId","Volume"', "{time},{drop},{volume}"),
        ('"Time","RegionId:0","Volume:0","Points:0"', "{time},{drop},{volume},0.5"),
    ],
)
def test_a_row_per_drop(header, row, counts, tmp_path, rng):
    rows = [
        row.format(step=7 * step, time=step / 10, drop=drop, volume=rng.uniform(1, 9) * 1e-9)
        for step, count in enumerate(counts)
        for drop in range(count)
    ]
    case = case_of(tmp_path, "\n".join([header, *rows, ""]))
    notes = [note for note in case.notes if "2-D run" not in note]
    assert (list(map(len, case.volumes)), notes) == (counts, [])


@pytest.mark.parametrize("header", ["", "ND\n", "count\n", "Results of run 5\nND\n"])
def test_a_lone_column_of_counts(header, tmp_path):
    case = case_of(tmp_path, header + "3\n3\n5\n8\n")
    assert case.table.ND.to_dict() == {0: 3, 1: 3, 2: 5, 3: 8}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Time,RegionId,Size\n0,0,1\n1,0,1\n1,1,2\n", "no column of volumes"),
        ("time,case,ND\n0,a,1\n0,b,1\n1,a,2\n1,b,2\n", "several runs"),
        ("time,run,ND\n0,1,1\n1,1,1\n0,2,2\n1,2,2\n", "several runs"),
        ("time,ND\n9.99,1\n10.0,2\n10.0,3\n10.0,4\n", "more digits"),
        ("time,ND\n10:00,1\n10:01,2\n", "h:mm:ss"),
        ("time,ND\n01/02/2027,1\n01/03/2027,2\n", "the day from the month"),
        ("time,remark\n0,a\n1,b\n", "no column of plain numbers"),
        ("ND\n1\n2\n\n4\n", "line 4 is empty"),
        ("ND\nn/a\n2\n3\n", "neither a name nor a number"),
        ("time,ND\n0:00:00,1\n0:01:00,2\nTotal,3\n", "line 4, column time"),
        ("Elapsed,ND\n0:00:00,1\n0:00:04,2\n", "no time or step column"),
        ("1.5\n2.5\n", "no counts"),
    ],
)
def test_a_refusal_names_the_true_cause(text, cause, tmp_path):
    with pytest.raises(dt.InputError, match=cause):
        case_of(tmp_path, text)


def test_a_total_volume_with_restarts_stays_a_feature(tmp_path):
    times = sorted([*range(60), 10, 20, 30, 40])
    case = case_of(tmp_path, "time,Volume,IA\n" + "".join(f"{t},{100 + t},1\n" for t in times))
    assert (list(case.table), len(case), case.volumes) == (["Volume", "IA"], 60, None)


def test_steps_outrank_a_date_that_repeats(tmp_path):
    case = case_of(tmp_path, "Date,step,ND\n2027-01-02,0,1\n2027-01-02,5,2\n")
    assert case.times.tolist() == [0, 5]

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.io.cases import series
from napari_droptrack.io.cases.case_sets import read_split
from napari_droptrack.io.files import safe_name, write_csv

CLEAN = "Time,ND,IA\n0,3,1.25\n0.5,4,2.5\n1,1200,3.125\n"
EXPECTED = pd.DataFrame({"ND": [3.0, 4, 1200], "IA": [1.25, 2.5, 3.125]}, [0, 0.5, 1])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, **options):
        (path := tmp_path_factory.mktemp("case") / "run.csv").write_bytes(text.encode())
        return dt.read_cases(path, **options)[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "# " + CLEAN.replace(",", "   "),
        "Run 7, second try\nExported,2024-05-01,\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("Time,ND,IA", ' TIME (s) , n d,"Ia"'),
        CLEAN.replace("IA\n", "IA\n[s],[-],[m2]\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("IA\n", "IA\ns,,\n# a comment\n"),
        CLEAN.replace("2.5", "0.25D+01"),
        "Time;ND;IA\n0;3;1,25\n0,5;4;2.5e0\n1;1200;3,1250\n",
        ",Time,ND,IA,note\n0,0,3,1.25,start\n1,0.5,4,2.5,\n2,1,1200,3.125,end\n",
    ],
)
def test_tables_as_people_save_them(text, read):
    for written in (text, text.rstrip()):
        pd.testing.assert_frame_equal(read(written).table, EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        'Time,ND,IA\n0,3,0.125\n0.5,"1,200","1,250.5"\n1,4,"2,000,000.25"\n',
        "Time\tND\tIA\n0\t3\t0.125\n0.5\t1,200\t1,250.5\n1\t4\t2,000,000.25\n",
        "Time;ND;IA\n0;3;0,125\n0,5;1.200;1.250,5\n1;4;2.000.000,25\n",
    ],
)
def test_thousands_marks_where_one_number_shows_both_marks(text, read):
    table = read(text).table
    assert table.to_dict("list") == {"ND": [3, 1200, 4], "IA": [0.125, 1250.5, 2000000.25]}
    assert table.index.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("Time,ND,IA", "Time (ms),ND [-],IA (mm2)"),
        CLEAN.replace("IA\n", "IA\n[ms],-,[mm2]\n"),
    ],
)
def test_units_are_kept(text, read):
    assert read(text).units == {"time": "ms", "IA": "mm2"}


@pytest.mark.parametrize("clock", ["time", "step", "t"])
def test_a_temperature_is_a_feature_and_not_a_clock(clock, read):
    case = read(f"{clock},T (K),P\n0,300,1\n1,310,2\n")
    assert (case.table.index.tolist(), list(case.table)) == ([0, 1], ["T (K)", "P"])


@pytest.mark.parametrize("areas", [(7, 7), (3, 4)])
def test_rows_of_drops_keep_their_area(areas, read):
    text = "time,volume,A\n0,1,{}\n0,2,{}\n1,3,9\n".format(*areas)
    assert read(text, columns="area=A").table.IA.tolist() == [7, 9]


def test_no_case_in_a_folder_is_passed_over(tmp_path):
    (tmp_path / "train").mkdir()
    for name in ("case.csv", "case2.csv", "train/a.csv"):
        (tmp_path / name).write_text(CLEAN)
    assert [case.name for case in read_split([tmp_path], "train").train] == ["case", "case2", "a"]


def test_a_workbook(tmp_path):
    EXPECTED.rename_axis("time").to_excel(tmp_path / "run.xlsx", startrow=2, startcol=1)
    pd.testing.assert_frame_equal(dt.read_cases(tmp_path)[0].table, EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1,5,5\n1,6,6\n", "line 5: time repeats"),
        ("time,a\n3,1\n2,1\n1,1\n", "line 3: time runs backward"),
        (CLEAN.replace("0,3,", "0,,"), "line 2, column ND: the value is missing"),
        (CLEAN.replace("\n0,", "\n#DIV/0!,"), "line 2, column Time"),
        (CLEAN.replace("3.125", "n/a"), "line 4, column IA: 'n/a'"),
        (CLEAN.replace("1200", '"1,200"'), "line 4, column ND"),
        (CLEAN.replace("4,2.5", "2.5"), "line 3, column IA: the value is missing"),
        (CLEAN.replace("1200", "1,200"), "line 4: 4 cells"),
        ("step;ND\n0;1,200\n1;1,300\n", "line 2, column ND: 1,200 could hold decimals or"),
        (CLEAN.replace("Time", "x"), "no time or step column"),
        (CLEAN.replace("IA", "nd"), "two columns"),
        ("Time,Volume\n0,[1 2]\n1,[1 2 ... 8 9]\n", "line 3: drops are missing"),
        (
            'Time,Volume\n0,[1 2]\n1,"[1 2\n 3"\n2,[4]',
            "line 3: the list of volumes is missing or cut",
        ),
        ("Time,Volume\n0,[1 2]\n1,[1 -2]\n", "line 3: a drop's volume must be positive"),
        ("Time,ND,Volume\n0,2,[1 2]\n1,3,[1 2]\n", "step 1 lists 2 volumes, but its count is 3"),
        ("1 2\n3 4\n", "no header"),
        ("", "holds no numbers"),
        ("step,ND\n" + "".join(f"{i},1\n" for i in range(20_001)), "the limit is 20,000"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_unclear_is_refused_with_its_place(text, cause, read):
    with pytest.raises(dt.InputError, match=f"run.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('Time,Volume,Gammatilde\n0,4e-9,0.9\n0.1,"[1e-9 1e-9\n 2e-9]",[1 1 1]\n', None),
        ('time;volume\n0;[4e-9]\n0,1;"[1e-9, 1e-9, 2e-9]"\n', None),
        ("0 0 0 4e-9 .5 .5\n10 0.1 0 1e-9 .1 .2\n10 0.1 1 1e-9 .3 .2\n10 0.1 2 2e-9 .5 .2\n", None),
        (
            '"TimeStep","Time","RegionId","Volume"\n0,0,0,4e-9\n1,0.1,0,1e-9\n1,0.1,1,1e-9\n1,0.1,2,2e-9\n',
            None,
        ),
        ("V,when\n4e-9,0\n1e-9,0.1\n1e-9,0.1\n2e-9,0.1\n", "time=When,volume=1"),
    ],
)
def test_every_form_of_drop_volumes(text, columns, read):
    case = read(text, columns=columns)
    assert [step.tolist() for step in case.volumes] == [[4e-9], [1e-9, 1e-9, 2e-9]]
    assert (case.time_step, list(case.table)) == (0.1, [])


def test_the_papers_separate_area_and_count_files(tmp_path):
    for name, text in {
        "b03_GVol.csv": "Time,Volume\n0,[1 2]\n0.5,[]\n",
        "IA/b03_IA.csv": "Time,IA\n0,7\n0.5,8\n1,9\n",
        "Nd/b03_dnum_corr.csv": "2\n0\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (case,) = dt.read_cases(tmp_path)
    assert (case.name, case.table.IA.tolist()) == ("b03", [7, 8])
    (tmp_path / "Nd/b03_dnum_corr.csv").write_text("3\n0\n")
    with pytest.raises(dt.InputError, match="its count is 3"):
        dt.read_cases(tmp_path)


def test_conditions_are_joined_by_case(tmp_path):
    (tmp_path / "run.csv").write_text(CLEAN)
    (table := tmp_path / "speeds.csv").write_text("Case;Speed;Beta\nother;1;0,5\nRUN;7,5;0,25\n")
    assert dt.read_cases(tmp_path, conditions=table)[0].conditions == {"Speed": 7.5, "Beta": 0.25}
    table.write_text("case,speed\nother,1\n")
    with pytest.raises(dt.InputError, match="no row for run"):
        dt.read_cases(tmp_path, conditions=table)


@pytest.mark.parametrize(
    "text",
    [
        "case,speed\nrun,5e0\nother,0.7E+1\n",
        ",speed\nrun_GVol.csv,5\nother,7\n",
        "No,Case name,speed,impeller\n1,run,5 Hz,pitched\n2,other,7 Hz,rushton\n",
        "case,speed\n,rpm\nrun,5\nr_un,7\n",
    ],
)
def test_conditions_as_people_type_them(text, tmp_path):
    (tmp_path / "run.csv").write_text(CLEAN)
    (table := tmp_path / "conditions.csv").write_text(text)
    assert dt.read_cases(tmp_path, conditions=table)[0].conditions == {"speed": 5}


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=9),
    st.sampled_from([",.", ";,", "\t,", "\t.", " ."]),
)
def test_any_numbers_survive_any_dialect(read, values, dialect):
    text = pd.DataFrame({"time": np.arange(len(values)) / 4, "a": values}).to_csv(
        index=False, sep=dialect[0], decimal=dialect[1]
    )
    assert read(text).table.a.tolist() == approx(values)


@given(st.lists(st.lists(st.floats(1e-18, 1e9), max_size=5), min_size=2, max_size=6))
def test_written_volumes_read_back(tmp_path_factory, steps):
    case = dt.Case(
        "a",
        pd.DataFrame({"IA": 1.0}, np.arange(len(steps))),
        list(map(np.array, steps)),
        length_unit="um",
    )
    series.write_case(case, path := tmp_path_factory.mktemp("case") / "a.csv")
    (again,) = dt.read_cases(path)
    assert again.length_unit == "um"
    assert [step.tolist() for step in again.volumes] == [approx(step, rel=1e-5) for step in steps]


@settings(max_examples=300)
@given(
    st.sampled_from([CLEAN, "Time,Volume\n0,[1 2]\n1,[3]\n"]),
    st.integers(0, 45),
    st.text('0123456789.,;\t\n "[]-e#x', max_size=4),
    st.integers(0, 3),
)
def test_a_mangled_table_is_read_or_refused_in_our_own_words(read, text, place, junk, cut):
    try:
        case = read(text[:place] + junk + text[place + cut :])
    except dt.InputError as error:
        assert error.__cause__ is None
    else:
        assert np.isfinite(case.table.interpolate(limit=1, limit_area="inside")).all(axis=None)


def test_names_stay_text(tmp_path):
    write_csv(pd.DataFrame({"case": ["=1+1", "@x", "plain"], "-v": [-1, 2, 3]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["case,'-v", "'=1+1,-1", "'@x,2", "plain,3"]
    assert (tmp_path / safe_name("../../x")).resolve().parent == tmp_path


@pytest.mark.parametrize(("largest", "is_noted"), [(300, True), (30, False)])
def test_a_body_that_holds_nearly_all_the_volume_is_noted(largest, is_noted, read):
    rows = [f"{step},{volume}\n" for step in range(6) for volume in (1, largest, 2)]
    notes = read("time,volume\n" + "".join(rows)).notes
    assert any("perhaps a pool" in note for note in notes) == is_noted


def test_a_column_that_is_named_as_the_area_keeps_its_unit(read):
    case = read("time,surface,n\ns,mm2,-\n0,1.5,3\n1,2.5,4\n", columns="area=surface,count=n")
    assert (list(case.table), case.units) == (["IA", "ND"], {"time": "s", "IA": "mm2"})

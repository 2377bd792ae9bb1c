import csv

import numpy as np
import pandas as pd
import pytest

from recurra import events

CLEAN = "id,start,stop,event,death,arm,dose\nA,0,2.5,1,0,u,1.5\nA,2.5,4,0,1,u,1.5\nB,0,6,0,0,v,\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "headers": CLEAN.replace("id,start", " ID , Start"),
    "spaces": CLEAN.replace(",", ", "),
    "empty rows": CLEAN.replace("\nB", "\n\n,,,,,,\n  \nB") + "\n\n",
    "title": "Trial 7, by time\n\n" + CLEAN,
    "truth": CLEAN.replace(",1,0,", ",TRUE,FALSE,").replace(",0,1,", ",false,True,"),
    "NA": CLEAN.replace("v,\n", "v,NA\n"),
    "dot": CLEAN.replace("v,\n", "v,.\n"),
    "row names": "".join(f"{at or ''},{x}\n" for at, x in enumerate(CLEAN.splitlines())),
}
FORMATS = ["csv", "tsv", "parquet", "xlsx"]


def read_text(folder, text, **options):
    path = folder / "data.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return events.read(path, **options)


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, way):
    table = read_text(tmp_path, SAVED[way])
    assert table.equals(read_text(tmp_path, CLEAN))
    assert table.stop.tolist() == [2.5, 4, 6]
    np.testing.assert_array_equal(table.fixed.dose, [1.5, np.nan])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("id,time,status\n", {}, "no rows"),
        ("id,time,status\nZoë,1,0\n".encode("cp1252"), {}, "UTF-8"),
        ("id,time,status\n1,1,0\n2,1,5,0\n", {}, "3 cells, unlike row 3"),
        ("id,time,status\n\n \n1,-1,0\n", {}, r"negative: id 1 \(row 4\)"),
        ("id,time,status,x,x\n1,1,0,1,2\n", {}, "more than one column is called x"),
        ("id,days,status\n1,1,0\n", {}, "need a time column"),
        ("id,time,status,death\n1,1,0,1\n", {}, "status and death cannot both"),
        ('id,time,status\n1,"1,234",0\n', {}, "decimals or thousands"),
        ("id;time;status;x\n1;1.234;0;0,5\n", {}, "decimals or thousands"),
        (CLEAN, {"columns": {"strat": "start"}}, "did you mean 'start'"),
        (CLEAN, {"columns": {"cluster": "amr"}}, "did you mean 'arm'"),
        ("time,status\n1,0\n", {"codes": {"dead": 1}}, "did you mean 'death'"),
        ("time,status\n1,1\n2,2\n", {}, "codes={'censored': 1, 'death': 2}"),
        ("id,time,status\n1,1,2\n1,2,1\n2,1,0\n", {}, "0 censored, 2 event, 1 death"),
        ("id,time,status\n1,8,1\n1,5,0\n", {}, "role cluster"),
    ],
)
def test_the_message_names_the_cause(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, text, **options)


def test_a_stated_decimal_mark_settles_the_doubt(tmp_path):
    text = 'time,status\n"1,234",0\n'
    assert read_text(tmp_path, text, decimal=",").stop == 1.234
    assert read_text(tmp_path, text, decimal=".").stop == 1234


@pytest.mark.parametrize("cell", ["1,400.75", "1.400,75", "1\xa0400,75"])
def test_thousands_beside_decimals_leave_no_doubt(tmp_path, cell):
    table = read_text(tmp_path, f'time,status,x\n"{cell}",0,\u22122\n')
    assert (table.stop[0], table.fixed.x[0]) == (1400.75, -2)


def test_text_far_down_a_column_of_numbers(tmp_path):
    top = "time,status,x\n" + "1,0,2\n" * 99
    assert np.isnan(read_text(tmp_path, top + "1,0,.\n").fixed.x[99])
    with pytest.raises(ValueError, match=r"not a number.*row 101"):
        read_text(tmp_path, top + "0x10,0,2\n")


def test_explicit_roles_win(tmp_path):
    text = "id,time,status,days,dead\n7,1,5,3,1\n7,2,5,4,0\n"
    table = read_text(tmp_path, text, columns={"cluster": "id", "time": "days", "death": "dead"})
    assert (table.exit.tolist(), table.died.tolist()) == ([3, 4], [True, False])
    assert (table.cluster.tolist(), table.covariate_names) == (["7", "7"], ["time", "status"])


@pytest.mark.parametrize("suffix", FORMATS)
def test_awkward_tables_read_back_bit_for_bit(tmp_path, suffix):
    labels = ["=1+1", "+a", "-b", "@c", "'=d", "'s-Hertogenbosch", 'x,"y";\nz', "007", "é"]
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": labels, "time": rng.random(9) * np.logspace(-300, 300, 9)})
    frame["status"] = 2
    frame["=head"] = pd.Categorical([*labels[:-2], "NA", None])
    frame["stage"] = pd.Categorical(list("123123123"))
    frame["count"] = -rng.random(9)
    table = events.read(frame, {"count": None})
    path = tmp_path / f"table.{suffix}"
    events.write(table, path)
    assert events.read(path).equals(table)
    if suffix == "csv":
        cells = [
            cell for row in csv.reader(path.read_text("utf-8").splitlines(True)) for cell in row[:4]
        ]
        assert "'=1+1" in cells
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "old.xlsx"
    path.write_text("old")
    table = events.read(pd.DataFrame({"id": ["a\x01b"], "time": [1], "status": [0]}))
    with pytest.raises(ValueError, match="control characters"):
        events.write(table, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_workbooks(tmp_path, monkeypatch):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for name, time in [("old", 1), ("new", 2)]:
            frame = pd.DataFrame({"time": [time], "death": [True]})
            frame.to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
    assert events.read(path, sheet="new").stop == 2
    with pytest.raises(ValueError, match="old, new all hold data"):
        events.read(path)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ValueError, match="pip install openpyxl"):
        events.read(path)


DEATH = {"columns": {"death": "status"}}
TRIALS = {
    "readmission": ({"columns": {"start": "t.start", "stop": "t.stop"}}, 403, 458, 109),
    "colorectal": (
        {"columns": {"start": "time0", "stop": "time1", "event": "new.lesions", "death": "state"}},
        *(150, 139, 121),
    ),
    "bladder1": ({"codes": {"censored": 0, "event": 1, "death": [2, 3]}}, 116, 189, 28),
    "cgd": ({"columns": {"start": "tstart", "stop": "tstop"}}, 128, 76, 0),
    "kidney": ({"columns": {"cluster": "id", "death": "status"}}, 76, 0, 58),
    "lung": ({"codes": {1: "censored", 2: "death"}}, 228, 0, 165),
    "veteran": (DEATH, 137, 0, 128),
    "rats": ({"columns": {"cluster": "litter", "death": "status"}}, 300, 0, 42),
    "rats2": ({"columns": {"start": "time1", "stop": "time2"}, "trim_overlaps": True}, 48, 212, 0),
    "mgus2": ({"columns": {"time": "futime"}}, 1384, 0, 963),
    "heart": ({"columns": {"death": "event"}}, 103, 0, 75),
    "diabetic": ({"columns": {"cluster": "id", "death": "status"}}, 394, 0, 155),
    "valveSeat": ({}, 41, 48, 0),
    "bcdeter": ({}, 95, 0, 58),
    "hfactioncpx12": ({"columns": {"start": "entry"}}, 741, 1391, 124),
    "hfaction_cpx9": (
        {"columns": {"id": "patid"}, "codes": {"censored": 0, "death": 1, "event": 2}},
        *(426, 1021, 93),  # one more event is at entry
    ),
    "blaTum": ({}, 85, 402, 0),
    "skinTumor": ({}, 290, 618, 0),
    "gmpp_500": ({}, 500, 1167, 192),
}


@pytest.mark.parametrize("name", TRIALS)
def test_public_trials(shared, tmp_path, name):
    options, *totals = TRIALS[name]
    path = shared / "data" / f"{name}.csv"
    table = events.read(path, **options)
    assert [table.n_subjects, table.counts.sum(), table.died.sum()] == totals
    frame = pd.read_csv(path, engine="pyarrow")
    if table.n_subjects < len(frame):
        frame = frame.sample(frac=1, random_state=1)
    assert events.read(frame, **options).equals(table)
    events.write(table, tmp_path / "copy.csv")
    assert events.read(tmp_path / "copy.csv").equals(table)


def test_an_overlooked_id_is_not_taken_for_a_covariate():
    frame = pd.DataFrame({"patid": [7, 7, 8], "time": [1, 2, 3], "status": [1, 2, 0]})
    with pytest.raises(ValueError, match="'patid' repeats"):
        events.read(frame)
    assert events.read(frame, {"id": "patid"}).n_subjects == 2
    assert events.read(frame, {"cluster": "patid"}).n_subjects == 3
    assert events.read(frame.assign(patid=[7, 8, 9])).n_subjects == 3


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_order_of_levels_is_kept(tmp_path, suffix):
    dose = pd.Categorical(["high", "low", "mid", None], ["low", "mid", "high"])
    table = events.read(pd.DataFrame({"time": [1, 2, 3, 4], "status": 0, "dose": dose}))
    events.write(table, tmp_path / f"a.{suffix}")
    found = events.read(tmp_path / f"a.{suffix}", drop_missing=True)
    assert found.covariate_names == ["dose"]
    assert events.covariates(found, "dose").names == ("dose[T.mid]", "dose[T.high]")


def test_levels_in_two_orders_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"order\(x\) must give each level of x one number"):
        read_text(tmp_path, "time,status,x,order(x)\n1,0,a,1\n2,0,a,2\n3,0,b,3\n")


def test_a_row_of_totals_is_not_a_subject(tmp_path):
    top = "id,time,count\n1,1.5,2\n2,2.5,1\n"
    assert read_text(tmp_path, top + "3,4,3\n").n_subjects == 3
    with pytest.raises(ValueError, match="row 4 holds the totals"):
        read_text(tmp_path, top + "Total,4,3\n")
    with pytest.raises(ValueError, match="row 12 holds the totals"):
        read_text(tmp_path, top + "".join(f"{x},1,0\n" for x in range(3, 11)) + "Gesamt,12,3\n")


def test_a_slip_in_typing_makes_no_cause_and_no_group(tmp_path):
    with pytest.raises(ValueError, match="cause has both 'Cancer' and 'cancer'"):
        read_text(tmp_path, "time,cause\n1,cancer\n2,Cancer\n")
    with pytest.raises(ValueError, match="site has both 'Oslo' and 'oslo'"):
        events.groups(read_text(tmp_path, "time,status,site\n1,0,Oslo\n2,0,oslo\n"), "site")


def test_an_error_in_a_sheet_is_not_an_empty_cell(tmp_path):
    frame = pd.DataFrame({"lower": [1, 2], "upper": [3, "#DIV/0!"]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match=r"upper is not a number \(such as '#DIV/0!'"):
        events.read(tmp_path / "a.xlsx")


def test_a_name_cannot_promise_another_format(tmp_path):
    with pytest.raises(ValueError, match=r"cannot write \.gz files"):
        events.write(read_text(tmp_path, CLEAN), tmp_path / "a.csv.gz")


@pytest.mark.parametrize("ids", [["é09", "é9", "é10"], ["p", "p9", "p10"], ["a9", "a10", "b1"]])
def test_ids_are_in_natural_order(ids):
    frame = pd.DataFrame({"id": ids[::-1], "time": 1, "status": 0})
    assert events.read(frame).ids.tolist() == ids

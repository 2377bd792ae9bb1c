from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurra import events


def rows_of(table):
    return list(zip(table.ids[table.subject], table.start, table.stop, table.status, strict=True))


@pytest.mark.parametrize(
    "rows",
    [
        "A,0,2,1,0 / A,2,5,1,1 / B,0,6,0,0",
        "A,0,2,1,0 / A,2,5,0,1 / A,5,5,1,0 / B,0,6,0,0",
        "A,5,5,0,1 / A,0,2,1,0 / A,2,5,1,0 / B,0,6,0,0 / B,6,6,0,0",
    ],
)
def test_an_event_tied_with_death_comes_first(read_rows, rows):
    expected = [("A", 0, 2, 1), ("A", 2, 5, 1), ("A", 5, 5, 2), ("B", 0, 6, 0)]
    assert rows_of(read_rows(rows)) == expected


def test_events_at_one_time_are_all_kept(read_rows):
    table = read_rows("A,0,3,1,0 / A,3,3,1,0 / A,3,8,0,0")
    assert rows_of(table) == [("A", 0, 3, 1), ("A", 3, 3, 1), ("A", 3, 8, 0)]
    assert events.covariates(table, "earlier_events").matrix.ravel().tolist() == [0, 0, 2]


def test_what_lies_in_no_risk_interval_is_listed(read_rows):
    table = read_rows("A,0,0,1,0 / A,0,4,0,0 / B,2,2,0,1 / C,0,1,0,0 / C,2,2,1,0 / C,2,3,0,0")
    assert rows_of(table) == [("A", 0, 4, 0), ("C", 0, 1, 0), ("C", 2, 3, 0)]
    reasons = ("A", "event at entry"), ("B", "death at entry"), ("C", "event in a gap")
    assert table.excluded == reasons
    assert "death at entry: id B" in repr(table)


def test_split_rows_are_joined_unless_a_covariate_changes(read_rows):
    assert read_rows("A,0,1,0,0 / A,1,4,0,1").equals(read_rows("A,0,4,0,1"))
    table = read_rows("A,1,0,5,0 / A,2,0,5,0 / A,4,2,5,1", "id,time,status,x,z")
    assert rows_of(table) == [("A", 0, 2, 0), ("A", 2, 4, 2)]
    assert (list(table.fixed), table.varying.z.tolist()) == (["x"], [0, 1])


def test_gaps_and_delayed_entry_are_kept(read_rows):
    table = read_rows("A,0,2,1,0 / A,3,5,0,1 / B,1,2,0,0 / B,4,4,0,1")
    assert rows_of(table) == [("A", 0, 2, 1), ("A", 3, 5, 2), ("B", 1, 2, 0), ("B", 4, 4, 2)]
    assert table.entry.tolist() == [0, 1]


def test_every_impossible_row_is_reported_at_once(read_rows):
    rows = (
        "A,0,1,0,1 / A,1,2,1,0 / B,0,3,1,0 / B,2,4,0,0 / C,3,1,0,0 / D,-1,1,0,0 / "
        "E,0,inf,0,0 / F,0,,0,0 / G,0,soon,0,0 / H,0,1,2,0 / ,0,1,0,0 / fine,0,1,0,0"
    )
    with pytest.raises(events.DataError, match=r"a row after a death: id A \(row 3\)") as caught:
        read_rows(rows)
    problems = caught.value.problems.sort_values("row")
    assert problems.id.tolist() == [*"ABBCDEFGH", ""]
    assert problems.row.tolist() == list(range(3, 13))


def test_overlaps_are_trimmed_on_request(read_rows):
    table = read_rows("A,1,9,0,0 / A,2,3,1,0 / A,2,3,1,0", trim_overlaps=True)
    assert rows_of(table) == [("A", 1, 3, 1), ("A", 3, 3, 1), ("A", 3, 9, 0)]


def test_tied_rows_have_one_order(read_rows):
    rows = ["A,3,1,7", "A,3,1,5", "A,3,2,6", "A,1,1,7"]
    tables = [read_rows(" / ".join(some), "id,time,status,x") for some in permutations(rows)]
    assert all(table.equals(tables[0]) for table in tables)


def test_ids_are_text_in_natural_order(read_rows):
    table = read_rows("p10,1,0 / 7,1,0 / p9,1,0 / 007,1,0 / 10,1,0", "id,time,status")
    assert table.ids.tolist() == ["007", "7", "10", "p9", "p10"]


def test_panel_counts(read_rows):
    table = read_rows("A,2,0,0 / A,1,0,3 / A,3,0,0 / A,4,2, / B,0,0,1 / B,1,0,2", PANEL)
    np.testing.assert_array_equal(table.amount, [3, 0, 0, np.nan, 2])
    assert table.counts.tolist() == [3, 2]
    assert table.excluded == (("B", "event at entry"),)
    with pytest.raises(ValueError, match=r"(?s)negative.*id A.*whole.*id B.*second count.*id C"):
        read_rows("A,1,0,-1 / B,1,0,0.5 / C,1,0,1 / C,1,0,2", PANEL)


PANEL = "id,time,status,count"


def test_interval_censoring(read_rows):
    table = read_rows("0,5 / ,6 / 2,7 / 3,3 / 4, / 8,Inf", "lower,upper")
    assert table.exit.tolist() == [5, 6, 7, 3, 4, 8]
    assert table.died.tolist() == [1, 1, 1, 1, 0, 0]
    np.testing.assert_array_equal(table.death_after, [0, 0, 2, np.nan, np.nan, np.nan])
    with pytest.raises(ValueError, match="upper is below lower"):
        read_rows("3,2", "lower,upper")


steps = st.tuples(st.sampled_from([0, 0, 0, 1]), st.integers(0, 2), st.booleans(), st.booleans())


@given(st.lists(st.tuples(st.lists(steps, max_size=5), st.booleans()), max_size=4), st.randoms())
def test_order_and_splits_change_nothing_and_nothing_is_lost(subjects, random):
    whole, split = [("z", 0, 1, 0, 0, 0)], [("z", 0, 1, 0, 0, 0)]
    for name, (history, dies) in enumerate(subjects):
        stop = 0
        for at, (gap, length, event, x) in enumerate(history, 1):
            start, stop, death = stop + gap, stop + gap + length, dies and at == len(history)
            whole.append((name, start, stop, event, death, x))
            split += [(name, start, start + 1, 0, 0, x)] * (length == 2)
            split.append((name, start + (length == 2), stop, event, death, x))
    random.shuffle(split)
    names = ["id", "start", "stop", "event", "death", "x"]
    frame = pd.DataFrame(whole, columns=names).astype(dict.fromkeys(names[1:], float))
    table = events.read(frame)
    assert table.equals(events.read(pd.DataFrame(split, columns=names).astype(frame.dtypes)))
    assert table.equals(events.read(table.to_frame()))
    reasons = " ".join(entry.reason for entry in table.excluded)
    assert table.counts.sum() + reasons.count("event") == frame.event.sum()
    assert table.died.sum() + reasons.count("death") == frame.death.sum()
    assert (table.stop - table.start).sum() == (frame.stop - frame.start).sum()
    spans = frame.groupby("id").stop.max() - frame.groupby("id").start.min()
    assert (table.exit - table.entry).sum() == spans.sum()


def test_take_and_concat(read_rows):
    rows = "A,0,2,1,0,u,1 / A,3,5,0,1,u,2 / B,0,1,0,0,v,3 / C,0,4,1,1,w,4"
    table = read_rows(rows, "id,start,stop,event,death,arm,z")
    assert events.concat([table.take([2]), table.take([True, True, False])]).equals(table)
    twice = table.take([2, 0, 2])
    assert (twice.ids.tolist(), twice.fixed.arm.tolist()) == ([*"123"], [*"wuw"])
    assert twice.varying.z.tolist() == [4, 4, 1, 2, 4, 4]
    assert events.concat([twice, twice]).exit.tolist() == [4, 5, 4] * 2
    with pytest.raises(ValueError, match="share id A, B, C"):
        events.concat([table, table])
    with pytest.raises(ValueError, match="only some of the tables have arm"):
        events.concat([table, read_rows("D,0,1,0,0")])
    with pytest.raises(ValueError, match="of 3 subjects"):
        table.take([3])


def test_the_lengths_of_rows_are_not_taken_for_times():
    frame = pd.DataFrame(
        {"id": [1, 1, 2], "tstart": [0, 5, 0], "tstop": [5, 7, 4], "event": [1, 1, 0]}
    )
    with pytest.raises(ValueError, match="--columns start=tstart,stop=tstop"):
        events.read(frame.assign(time=frame.tstop - frame.tstart))
    assert events.read(frame.assign(time=frame.tstop)).exit.tolist() == [7, 4]

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from scipy import stats

from recurra import events, model, sim, verify
from recurra.cli.app import run

TIMING = ["count-sufficiency", "event-times-before-death", "proportional-intensity"]
MARKS = ["geometric-count", "proportional-risks"]


def changed(gmpp, **tables):
    return model.load({k: v for k, v in (gmpp.to_mapping() | tables).items() if v is not None})


def p_values(table, only):
    found = verify.check(table, "x", only=only, charts=False)
    return [found[id].p_value for id in only]


def with_later_events(table, subjects):
    end, power = table.exit[table.subject], np.where(subjects, 0.5, 1)[table.subject]
    return replace(table, stop=end * (table.stop / end) ** power)


@pytest.mark.parametrize(
    ("only", "tables"),
    [
        (TIMING, {"alpha": 2, "frailty": {"family": "lognormal", "variance": 1}}),
        (MARKS, {"kind": "li", "alpha": None, "terminal": {"ratio": 0.2, "effects": {"x": 0.5}}}),
        (["informative-termination"], {"alpha": 0}),
    ],
)
def test_p_values_are_uniform_where_the_assumption_holds(gmpp, only, tables):
    true = changed(gmpp, **tables)
    found = np.array([p_values(sim.simulate(true, 150, seed), only) for seed in range(120)])
    assert min(stats.kstest(column, "uniform").pvalue for column in found.T) > 1e-6


def test_each_timing_check_sees_its_own_departure(gmpp):
    table = sim.simulate(gmpp, 1500)
    bunched = {"baseline": {"family": "weibull", "rate": 1.5, "shape": 0.6}, "clock": "gap"}
    assert p_values(sim.simulate(changed(gmpp, recurrent=bunched), 1500), TIMING)[0] < 1e-6
    assert p_values(with_later_events(table, table.died), TIMING)[1] < 1e-6
    _, death, drift = p_values(with_later_events(table, table.fixed["x"] > 0), TIMING)
    assert drift < 1e-6 < death


def test_the_fitted_checks_see_their_departures(gmpp):
    skewed = changed(gmpp, frailty={"family": "lognormal", "variance": 3})
    law = verify.check(sim.simulate(skewed, 1500), "x", only="frailty-law", charts=False)
    assert law["frailty-law"].p_value < 1e-6
    assert "gamma frailty" in law.ruled_out
    terminal = gmpp.to_mapping()["terminal"] | {"count_effect": 0.4}
    direct = sim.simulate(changed(gmpp, kind="model1", terminal=terminal), 3000)
    assert p_values(direct, ["direct-count-effect"])[0] < 1e-6


def test_the_example_rules_out_simpler_models_and_not_its_own(gmpp, tmp_path, capsys):
    data, pdf, record = (str(tmp_path / name) for name in ("d.csv", "r.pdf", "r.json"))
    events.write(sim.simulate(gmpp, 1000), data)
    assert run(["check", data, "--formula", "x", "--report", pdf, "--json", record]) == 0
    checks = {one["id"]: one for one in json.loads((tmp_path / "r.json").read_text())["checks"]}
    assert len(checks) == 8
    assert all(one["charts"] for one in checks.values())
    assert checks["informative-termination"]["rejected"]
    assert checks["geometric-count"]["rejected"]
    assert min(checks[id]["p_value"] for id in [*TIMING, "frailty-law"]) > 1e-6
    ordered = sorted(checks.values(), key=lambda one: one["p_value"])
    holm = np.maximum.accumulate([(8 - k) * one["p_value"] for k, one in enumerate(ordered)])
    assert [one["adjusted_p_value"] for one in ordered] == pytest.approx(np.minimum(holm, 1))
    assert "Ruled out: the L-I model" in capsys.readouterr().out
    assert "coarsening at random" in PdfReader(pdf).pages[0].extract_text()


def test_too_few_events_give_a_reason_and_no_p_value():
    frame = pd.DataFrame({"id": [1, 1, 2], "time": [1, 2, 3], "status": [1, 2, 0]})
    found = verify.check(events.read(frame))
    assert [one.p_value for one in found.checks] == [None] * 8
    assert "too few deaths: 1, where 10 are needed" in found["geometric-count"].summary
    assert found.conclusion == ["No check could be made on these data."]


def test_results_do_not_depend_on_the_unit_of_time(gmpp):
    table, only = sim.simulate(gmpp, 200), [*TIMING, *MARKS, "informative-termination"]
    in_days = replace(table, stop=table.stop * 365.25)
    assert p_values(in_days, only) == pytest.approx(p_values(table, only), rel=1e-6)


def test_subjects_who_enter_late_are_left_out_of_the_timing_checks(gmpp):
    frame = sim.simulate(gmpp, 200).to_frame().rename(columns={"time": "stop"})
    frame["start"] = frame.groupby("id").stop.shift(fill_value=0.0)
    late = pd.DataFrame({"id": "late", "start": [1, 2], "stop": [2, 3], "status": [1, 0], "x": 1.0})
    with_late = events.read(pd.concat([frame, late]))
    assert p_values(with_late, TIMING) == pytest.approx(p_values(events.read(frame), TIMING))


def test_an_unknown_check_or_covariate_is_an_error(gmpp):
    table = sim.simulate(gmpp, 50)
    with pytest.raises(model.InputError, match="did you mean 'frailty-law'"):
        verify.check(table, only=["frailty"])
    with pytest.raises(model.InputError, match="age"):
        verify.check(table, "age")


def test_panel_counts_are_tested_for_informative_termination(gmpp):
    design, only = gmpp.design.to_mapping() | {"visits": [1, 2, 3, 4]}, ["informative-termination"]
    unrelated = changed(gmpp, alpha=0, design=design)
    found = [p_values(sim.simulate(unrelated, 150, seed), only)[0] for seed in range(120)]
    assert stats.kstest(found, "uniform").pvalue > 1e-6
    assert p_values(sim.simulate(changed(gmpp, design=design), 1500), only)[0] < 1e-6


def test_deaths_between_visits_that_differ_by_subject_are_not_tested(gmpp):
    schedules = [gmpp.design.to_mapping() | {"visits": x} for x in ([1, 2, 3], [1.5, 2.5])]
    table = events.concat(sim.simulate(changed(gmpp, design=x), 100) for x in schedules)
    assert (
        "visits that all subjects share" in verify.check(table)["informative-termination"].summary
    )


def test_the_timing_pictures_are_level_where_the_assumptions_hold(gmpp):
    found = verify.check(sim.simulate(gmpp, 5000), "x", only=TIMING)
    for check in found.checks:
        points = [x for x in check.charts[0].panels[0].series if x.style == "points"]
        ratio, upper = (np.concatenate([getattr(x, y) for x in points]) for y in ("y", "upper"))
        assert len(ratio) >= 5
        assert (abs(ratio - 1) < 2.5 * (upper - ratio)).all(), check.id

"""Every result prints, shows in a notebook and plots."""

import inspect
import io
import subprocess
import sys
import typing
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from recurra import events, fit, sim, verify
from recurra.model import InputError
from recurra.model.display import Displayed
from recurra.reports.results.kinds import kinds

NOT_RESULTS = (pd.DataFrame, events.Covariates, verify.Claim, type(None))
ODD = ["_$\\frac$ <b>", "возраст\x1b[1m"]


def returned_types():
    functions = [getattr(x, name) for x in (events, fit, sim, verify) for name in x.__all__]
    hints = [typing.get_type_hints(x)["return"] for x in functions if inspect.isfunction(x)]
    return {x for x in hints if not typing.get_origin(x) and x not in NOT_RESULTS}


@pytest.fixture(scope="module")
def table(gmpp):
    frame = sim.simulate(gmpp, 150).to_frame()
    return events.read(frame.assign(arm=np.where(frame.pop("x"), *ODD)))


@pytest.fixture(scope="module")
def results(table, gmpp, examples, make_run, tmp_path_factory):
    best, posterior = fit.ml(table, "gmpp", "arm"), fit.bayes(table, "gmpp", "arm", draws=500)
    run, checked = make_run(ODD[0]), verify.check(table, "arm", only="proportional-intensity")
    folder = tmp_path_factory.mktemp("study")
    return [
        *(table, sim.simulate(examples / "competing.toml", 30)),
        *(x(table, "arm") for x in (fit.kaplan_meier, fit.mean_count, fit.log_rank)),
        fit.aalen_johansen(table, "arm", outcome="first_event"),
        *(x(table, "arm") for x in (fit.cox, fit.negative_binomial)),
        fit.cox_frailty(sim.simulate(examples / "shared.toml", 150), "x"),
        *(best, best.test({"alpha": 1}), verify.bootstrap_test(best, {"alpha": 1}, 3)),
        *(posterior, posterior.loo(0), verify.predictive_check(best, 20)),
        verify.Analysis(best, fit.ml(table, "model1", "arm")),
        *(checked, *checked.checks, verify.identifiability(gmpp, subjects=1000)),
        *(run, run.claims[0], *run.calibration, verify.check_paths(gmpp, sim.simulate(gmpp, 500))),
        verify.run_study(examples / "sample-size.toml", folder, replicates=2),
    ]


def test_every_returned_type_is_displayed_and_has_an_example(results):
    found = returned_types()
    assert len(found) > 15
    assert [x for x in found if not issubclass(x, Displayed)] == []
    assert found - {type(x) for x in results} == set()


def test_results_print_and_show_with_users_text_as_text(results):
    for result in results:
        text, page = repr(result), result._repr_html_()
        assert type(result).__repr__ is Displayed.__repr__
        assert text.strip() and "\x1b" not in text + page and "<b>" not in page
        assert ("<b>" in text) == ("&lt;b&gt;" in page)
    assert "_$\\frac$ <b>" in repr(results[0])


def test_every_result_draws_its_usual_figure_and_builds_the_others(results):
    slow = {"checks", "expected", "risks", "states"}  # the reports' tests draw these
    for result in results:
        if isinstance(result, verify.evidence.CalibrationResult):
            with pytest.raises(InputError, match="nothing to draw"):
                result.plot()
            continue
        assert any(axes.lines for axes in result.plot().axes)
        assert all(chart().panels for name, chart in kinds(result).items() if name not in slow)


@pytest.mark.parametrize("analysis", [fit.kaplan_meier, fit.log_rank])
def test_labels_stay_text_under_the_users_own_settings(analysis, table):
    drawn = analysis(table, "arm").plot()
    with mpl.rc_context({"text.parse_math": True}):
        drawn.savefig(io.BytesIO(), format="png")
    words = list(ElementTree.fromstring(drawn._repr_svg_()).itertext())
    assert "arm=_$\\frac$ <b>" in words and "arm=возраст\\x1b[1m" in words


def test_figures_hold_the_numbers_of_the_result(table):
    curves, model = fit.kaplan_meier(table), fit.cox(table, "arm")
    line = curves.plot().axes[0].lines[0]
    assert_allclose(line.get_ydata(), curves.summary(line.get_xdata())["estimate"])
    _, interval, point, *_ = model.plot().axes[0].lines
    drawn = [point.get_xdata()[0], *interval.get_xdata()[:2]]
    assert_allclose(drawn, np.exp(model.summary().iloc[0][["estimate", "lower", "upper"]]))
    assert_allclose(model.plot("schoenfeld").axes[0].lines[0].get_ydata().mean(), model.estimates)
    with pytest.raises(InputError, match="did you mean 'schoenfeld'"):
        model.plot("shoenfeld")


def test_a_fit_with_no_estimate_still_prints_and_plots():
    frame = pd.DataFrame({"time": [1, 2, 3, 4], "death": [1, 1, 0, 0], "x": [1, 1, 0, 0]})
    with pytest.warns(fit.ConvergenceWarning):
        model = fit.cox(events.read(frame), "x")
    assert "no finite estimate" in repr(model)
    assert "x (no estimate)" in model.plot()._repr_svg_()


def test_printing_is_light_and_plotting_leaves_pyplot_alone():
    script = """
import sys, pandas
from recurra import events
table = events.read(pandas.DataFrame({"time": [1, 2], "death": [1, 0]}))
repr(table), table._repr_html_()
assert not {"matplotlib", "recurra.verify"} & set(sys.modules)
table.plot()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)

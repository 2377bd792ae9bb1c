# ruff: noqa: RUF001
import dataclasses
import json

import matplotlib as mpl
import pytest
import sympy as sp

from recurra import reports
from recurra.model import InputError
from recurra.reports import prose
from recurra.reports.document import Document, Math
from recurra.verify.charts import Chart, ErrorMap, Panel, Series
from recurra.verify.evidence import Display, Run, Verdict
from recurra.verify.runner import run_tasks

MARKUP = r'#panic("x") $\frac$ *b* <i>&'


def text_of(pages):
    return " ".join(" ".join(page.extract_text() for page in pages).split())


def test_a_report_holds_every_part_of_a_run(make_run, typeset):
    pdf = typeset(reports.run_document(make_run()))
    first, whole = text_of(pdf.pages[:1]), text_of(pdf.pages)
    assert "6 claims: 1 refuted, 1 conditional, 1 approximate, 1 inconclusive, 2 hold" in first
    assert "a title Finding 1: a title †" in first
    assert "did not pass" not in first
    for part in [
        "left side is 1.0001 and the right 1.0002",
        "may be typographical: it could",
        "recurra verify paper/2.3 --seed 7",
        "normal(0, 2)",
        "123456",
        "A posterior 20% too narrow.",
        "fault/rate",
        "0 < nu < 1",
        "frailty.variance",
        sp.__version__,
    ]:
        assert part in whole
    assert not any(page.images for page in pdf.pages), "figures are vectors"


def test_a_long_run_has_its_verdicts_and_links_on_the_first_page(make_run, typeset):
    pdf = typeset(reports.run_document(make_run(claims=140)))
    assert "What is false as stated" in text_of(pdf.pages[:1])
    assert len(pdf.pages[0]["/Annots"]) >= 140
    entries = [entry for level in pdf.outline if isinstance(level, list) for entry in level]
    (entry,) = [entry for entry in entries if entry.title.startswith("paper/2.139")]
    assert "paper/2.139:" in text_of([pdf.pages[pdf.get_destination_page_number(entry)]])


def test_many_calibrations_leave_the_first_page_to_the_claims(make_run, typeset):
    run = make_run(claims=2)
    run = dataclasses.replace(run, calibration=list(run.calibration) * 40)
    assert "Finding 1" in text_of(typeset(reports.run_document(run)).pages[:1])


def test_a_failed_run_says_so_first(make_run, typeset):
    run = make_run(claims=2)
    surprise = dataclasses.replace(run.claims[1], expected=Verdict.HOLDS)
    missed = dataclasses.replace(run.faults[0], verdict=Verdict.INCONCLUSIVE)
    run = dataclasses.replace(run, claims=[surprise, surprise], faults=[missed])
    first = text_of(typeset(reports.run_document(run)).pages[:1])
    assert "This run did not pass. paper/2.1: refuted, where 'holds' was expected" in first
    assert "fault/rate: the planted fault was missed" in first


def test_users_text_stays_text(make_run, typeset):
    whole = text_of(typeset(reports.run_document(make_run(MARKUP + "\x1b\udcff", claims=1))).pages)
    assert f"Caption {MARKUP}\\x1b\\udcff" in whole
    assert f"theory {MARKUP}" in whole


@pytest.mark.parametrize(("part", "shown"), [("as printed", "η ≥ −1"), ("as stated", "eta >= -1")])
def test_only_the_ledgers_words_are_set_as_mathematics(make_run, typeset, part, shown):
    (claim,) = make_run("eta >= -1", claims=1).claims
    claim = dataclasses.replace(claim, evidence=[dataclasses.replace(claim.evidence[0], part=part)])
    whole = text_of(typeset(reports.run_document(Run("", 1, "", [claim]))).pages)
    assert f"paper/2.0: {shown}" in whole


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("w dmu0(t_j) - mu0'(t)", "w dμ[0](t[j]) − μ[0]′(t)"),
        ("lambda^(-1/alpha), h_0j", "λ{−1/α}, h[0j]"),
        ("gamma frailty, gamma(t), chi-square", "gamma frailty, γ(t), chi-square"),
        ("kendall_tau() of the L-I model at 1e-16", "kendall_tau() of the L-I model at 1e-16"),
        ("count_pmf, gamma_mean, frailty.tau", "count_pmf, gamma_mean, frailty.tau"),
    ],
)
def test_prose_is_changed_only_where_it_is_mathematics(text, shown):
    marks = {"plain": "{}", "sub": "[{}]", "super": "{{{}}}"}
    assert "".join(marks[span.style].format(span.text) for span in prose.typeset(text)) == shown


def test_a_replay_is_never_the_last_line_of_its_page_or_the_first(make_run, typeset):
    for page in typeset(reports.run_document(make_run(claims=24))).pages:
        first, *_, last, _footer = page.extract_text().splitlines()
        assert "Replay" not in first + last


def test_quantities_are_explained(make_run, typeset):
    (claim,) = make_run(claims=1).claims
    formula = sp.Function("rmst")(sp.Symbol("t")) > 0
    run = Run("", 1, "", [dataclasses.replace(claim, statements=[Display("", formula)])])
    whole = text_of(typeset(reports.run_document(run)).pages)
    assert "E[min(t, T)]" in whole
    assert "P(T > t)" not in whole


def test_other_scripts_and_an_empty_run_are_typeset(make_run, typeset):
    assert "возраст" in text_of(typeset(reports.run_document(make_run("возраст 年齢", 1))).pages)
    assert "Nothing was checked" in text_of(typeset(reports.run_document(Run("", 1, ""))).pages)


def test_one_run_gives_the_same_bytes_whatever_the_users_style(make_run, tmp_path):
    document = reports.run_document(make_run(claims=1))
    reports.write_pdf(document, tmp_path / "a.pdf")
    with mpl.rc_context({"text.usetex": True, "axes.grid": True}):
        reports.write_pdf(document, tmp_path / "b.pdf")
        assert mpl.rcParams["axes.grid"]
    assert (tmp_path / "a.pdf").read_bytes() == (tmp_path / "b.pdf").read_bytes()


def test_long_formulas_stay_within_the_margins(typeset):
    x, y = sp.symbols("x y")
    wide = sp.expand((x + y + 1) ** 7)
    product = sp.Mul(*(sp.gamma(x + n * y) for n in range(25)))
    formulas = [
        wide / (wide + x),
        sp.sqrt(wide),
        sp.exp(wide),
        product,
        sp.Piecewise((wide, x < 1)),
    ]
    places = []

    def note_place(text, matrix, text_matrix, *_):
        if text.strip():
            places.append(matrix[4] + matrix[0] * text_matrix[4])

    for page in typeset(Document("Wide", "", [*map(Math, formulas)])).pages:
        page.extract_text(visitor_text=note_place)
    assert 55 < min(places) < max(places) < 540


def test_a_formula_without_notation_is_shown_as_sympy_text(typeset):
    assert "zeta(s)" in text_of(typeset(Document("", "", [Math(sp.zeta(sp.Symbol("s")))])).pages)


def test_a_figure_shows_the_charts_data(make_chart):
    chart = make_chart("a title")
    figure = reports.figure(chart)
    assert [axes.get_title() for axes in figure.axes[:3]] == ["a title", "log", "map"]
    assert list(figure.axes[0].lines[0].get_ydata()) == list(chart.panels[0].series[0].y)
    assert figure.axes[1].get_yscale() == "log"
    assert {"+64", "\N{MINUS SIGN}5", "+4000", "∞"} < {x.get_text() for x in figure.axes[2].texts}


@pytest.mark.parametrize("y", [[], [0.0], [float("nan")], [1e-300]])
def test_a_log_axis_with_nothing_to_show_is_still_drawn(y):
    panel = Panel("empty", "t", "y", [Series("none", y, y)], log_x=True, log_y=True)
    assert "empty" in reports.figure(Chart("", [panel]))._repr_svg_()


def test_json_is_strict_and_has_the_public_shape(make_run, tmp_path):
    reports.write_json(make_run(), tmp_path / "run.json")
    record = json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    assert (record["format"], record["format_version"]) == ("recurra-verify", 1)
    assert (record["seed"], record["passed"]) == (7, True)
    claim = record["claims"][1]
    assert (claim["id"], claim["verdict"]) == ("paper/2.1", "refuted")
    assert [item["statistic"] for item in claim["evidence"]] == [None, None, 1.5]
    assert claim["evidence"][2]["details"] == {"n": 9}
    assert record["calibration"][0]["ranks"]["alpha"] == list(range(40))
    assert record["faults"][0]["passed"]
    errors = record["claims"][0]["charts"][0]["panels"][2]["errors"]
    assert (errors[0][2], errors[1][2]) == (None, "Infinity")


def test_a_path_that_cannot_be_written_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        reports.write_pdf(Document("", "", []), tmp_path / "absent" / "report.pdf")


def test_a_statement_from_a_worker_is_typeset_as_written():
    def statement(name):
        return Display("", sp.Eq(sp.Symbol(name), sp.Symbol(name), evaluate=False))

    displays = run_tasks(statement, ["a", "b"], jobs=2)
    assert [reports.to_typst(display.formula) for display in displays] == ["a = a", "b = b"]


def test_a_figure_of_error_maps_has_its_own_key():
    chart = Chart("", [ErrorMap("map", "a", "m", [0, 1], [0, 1], [[0, 0.05], [-0.5, 2]])])
    key = reports.figure(chart).axes[-1]
    assert key.get_xlabel() == "Relative error, %"
    assert len(key.patches) == len(key.get_xticks()) + 1 == 11

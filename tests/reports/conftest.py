"""Made-up records with every part that a report can show."""

import numpy as np
import pypdf
import pytest
import sympy as sp

from recurra import reports
from recurra.verify.charts import Chart, ErrorMap, Panel, Series
from recurra.verify.evidence import (
    CalibrationResult,
    ClaimResult,
    Counterexample,
    Display,
    Erratum,
    Evidence,
    FaultResult,
    Run,
    Verdict,
)


def make_chart(text):
    t = np.linspace(0.1, 4, 12)
    series = [
        Series(f"theory {text}", t, np.exp(-t)),
        Series("Monte Carlo", t, np.exp(-t), "points", 0.9 * np.exp(-t), 1.1 * np.exp(-t)),
        Series("band", t, None, "step", 0 * t, 0.2 + 0 * t, group=1),
        Series("printed", t, np.where(t < 1, np.inf, 1 / t), "dashed", group=2),
    ]
    errors = [[0, -0.05, np.nan], [0.64, 40, np.inf]]
    panels = [Panel(text, text, text, series), Panel("log", "t", "y", series, True, True)]
    return Chart(
        f"Caption {text}", [*panels, ErrorMap("map", "alpha", "m", [-1, 0, 2], [0, 3], errors)]
    )


def make_run(text="a title", claims=6):
    m, variance = sp.symbols("m frailty.variance")
    statement = sp.Eq(sp.Function("hazard")(m), (1 + m * variance) * sp.Symbol(text))
    example = Counterexample({"m": 3, text: 0.5}, 1.0001, 1.0002, text)
    evidence = [
        Evidence("numeric", Verdict.REFUTED, "as printed", text, np.nan, example),
        Evidence("symbolic", Verdict.HOLDS, "corrected", "The difference is 0."),
        Evidence(
            "monte-carlo", Verdict.HOLDS, "corrected", "Within 2%.", 1.5, None, {"n": np.int64(9)}
        ),
    ]
    results = [
        ClaimResult(
            id=f"paper/2.{index}",
            title=text,
            verdict=verdict,
            expected=verdict,
            statements=[Display(text, statement)],
            evidence=evidence,
            replay=f"recurra verify paper/2.{index} --seed 7",
            chapter=f"Chapter {2 * index // claims}",
            finding=f"Finding {index}: {text}",
            typographical=index == 1,
            derivation=[Display("By definition", statement)],
            charts=[make_chart(text)] if index == 0 else [],
        )
        for index, verdict in zip(range(claims), list(Verdict) * claims, strict=False)
    ]
    calibration = CalibrationResult(
        id="calibration/gamma",
        title=text,
        verdict=Verdict.HOLDS,
        summary="The ranks are uniform.",
        draws=99,
        ranks={"alpha": np.arange(40), text: np.arange(40)},
        p_values={"alpha": 0.4, text: 0.03},
        threshold=2e-5,
        requested=41,
        rejected=3,
        failures=[{"replicate": 5, "seed": 123456, "error": text}],
        contraction={"alpha": 0.83},
        priors={"alpha": "normal(0, 2)"},
        detectable="A posterior 20% too narrow.",
        replay="recurra calibrate model.toml",
    )
    fault = FaultResult("fault/rate", "simulator", text, Verdict.REFUTED, "z = 9")
    erratum = Erratum("paper/4.1", text, "0 < nu < 1")
    return Run("quick", 7, "recurra verify --seed 7", results, [calibration], [fault], [erratum])


@pytest.fixture(name="make_run", scope="session")
def _make_run():
    return make_run


@pytest.fixture(name="make_chart", scope="session")
def _make_chart():
    return make_chart


@pytest.fixture
def typeset(tmp_path):
    def read_back(document):
        reports.write_pdf(document, tmp_path / "report.pdf")
        return pypdf.PdfReader(tmp_path / "report.pdf")

    return read_back

"""recurra fit"""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from .data import DataFile, Formula, Reading, command_line, in_options, pairs
from .options import SEED, Jobs, Json, Report, Seed
from .terminal import say

_Text = str | None
_FREE = {"ml": "nonparametric", "bayes": "gamma-process"}


def fit(
    data: DataFile,
    /,
    *,
    model: Annotated[
        str,
        Parameter(
            help="A kind, such as gmpp (a frailty shared by events and death), mpp, li or model1; "
            "or a model file, for its structure and priors."
        ),
    ] = "gmpp",
    formula: Formula = None,
    event_formula: Annotated[_Text, Parameter(help="The covariates of the events alone.")] = None,
    death_formula: Annotated[_Text, Parameter(help="The covariates of death alone.")] = None,
    strata: Annotated[
        _Text, Parameter(help="Covariates whose groups have their own baselines, such as sex,site.")
    ] = None,
    fixed: Annotated[_Text, Parameter(help="Values to hold, such as alpha=1.")] = None,
    method: Annotated[
        Literal["ml", "bayes"], Parameter(help="Maximum likelihood, or the posterior.")
    ] = "ml",
    baseline: Annotated[
        Literal["gamma-process", "nonparametric"] | None,
        Parameter(
            help="In place of Weibull baselines: nonparametric with ml, for events and death; "
            "gamma-process with bayes, for events."
        ),
    ] = None,
    death_baseline: Annotated[
        Literal["gamma-process"] | None, Parameter(help="With bayes, the same for death.")
    ] = None,
    chains: Annotated[int | None, Parameter(help="For bayes; 2 by default.")] = None,
    draws: Annotated[
        int | None, Parameter(help="For bayes, in each chain; 1,000 by default.")
    ] = None,
    against: Annotated[
        _Text,
        Parameter(help="A second model to compare, or 'none'. By default gmpp meets model1."),
    ] = None,
    reading: Reading | None = None,
    seed: Seed = SEED,
    jobs: Jobs = 1,
    report: Report = None,
    json: Json = None,
) -> int:
    """Fit a model to event data.

    With --report or --json, also compare it with a second model, check it and predict from it.
    """
    from .. import fit as fitting
    from ..model import InputError
    from .outputs import check_outputs

    reading = reading or Reading()
    files = [Path(x) for x in (model, against) if x and Path(x).suffix]
    check_outputs([report, json], [data, *files])
    terms = {"formula": formula, "event_formula": event_formula, "death_formula": death_formula}
    sampling = _given(chains=chains, draws=draws, death_baseline=death_baseline)
    if sampling and method == "ml":
        raise InputError(f"--{next(iter(sampling)).replace('_', '-')} needs --method bayes")
    if baseline not in (None, _FREE[method]):
        raise InputError(f"--method {method} takes --baseline {_FREE[method]}")
    layers = [name.strip() for name in re.split("[,+]", strata)] if strata else []
    shared = terms | {"strata": layers or None} | _given(baseline=baseline)
    used: list[Any] = [[name for name in layers if name != "cluster"]]
    for key, own in (("recurrent", event_formula), ("terminal", death_formula)):
        stated = formula if own is None else own
        used += [_effects(x, key) for x in files] if stated is None else [stated]
    table = reading.table(data, *used)

    def fitted(structure: Any) -> Any:
        options: dict[str, Any] = shared | {"fixed": _numbers(fixed)}
        if method == "ml":
            return fitting.ml(table, structure, **options)
        with warnings.catch_warnings(action="ignore", category=fitting.ConvergenceWarning):
            return fitting.bayes(table, structure, **options, **sampling, seed=seed, jobs=jobs)

    result = fitted(model)
    say(in_options(repr(result)))
    if report or json or against not in (None, "none"):
        options = {"model": model, **terms, "strata": strata, "fixed": fixed, "method": method}
        options |= sampling | {
            "baseline": baseline,
            "against": against,
            **reading.options,
            "seed": seed,
        }
        analysis = _analysed(result, against, fitted, seed)
        _write(analysis, command_line("fit", data, options), report, json, jobs)
    return 0 if result.converged else 1


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _effects(path: Path, outcome: str) -> list[str]:
    from ..model import load

    return list(load(path).to_mapping().get(outcome, {}).get("effects", ()))


def _numbers(fixed: str | None) -> dict[str, Any]:
    """What is not a number stays text, for the fit to refuse by name."""
    values: dict[str, Any] = pairs("--fixed", fixed, "alpha=1,frailty.variance=0.5")
    for name in values:
        with suppress(ValueError):
            values[name] = float(values[name])
    return values


def _analysed(result: Any, against: str | None, fitted: Any, seed: int) -> Any:
    from ..model import InputError
    from ..verify.analysis import Analysis, usual_rival

    analysis = Analysis(result, seed=seed)
    rival = None if against == "none" else against or usual_rival(result.problem)
    try:
        analysis.rival = fitted(rival) if rival and result.converged else None
    except InputError as error:
        if against:
            raise
        analysis.omitted["comparison"] = str(error)
    if analysis.rival and (frame := analysis.part("comparison")) is not None:
        say("\n" + frame.to_string(float_format="{:.2f}".format))
    elif rival and result.converged:
        say(f"\nNo comparison: {analysis.omitted['comparison']}")
    return analysis


def _write(analysis: Any, command: str, report: Path | None, json: Path | None, jobs: int) -> None:
    from .. import reports
    from .results import write_reports

    if json:
        reports.write_json(reports.fit_record(analysis, command), json, "fit")
        say(f"Wrote {json}")
    if report:
        write_reports(reports.fit_document(analysis, command), [report], jobs)
        say(f"Wrote {report}")

"""Hypothesis strategies for models and event tables.

Numbers come from the typical range of each parameter's declared `Domain`. Its ends are tried
often, and they include the boundaries that a domain allows, such as variance 0.
"""

from collections.abc import Collection, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from ..events.table import CENSORED, DEATH, EVENT, EventTable
from ..model import (
    Baseline,
    ChangePoint,
    Cure,
    Design,
    Frailty,
    HSMSite,
    MarkovModel,
    Mixture,
    Model,
    PolynomialHazard,
    Survival,
)
from ..model.domains import NON_NEGATIVE, POSITIVE, Domain
from ..model.errors import InputError, shown, suggestion
from ..model.spec import Spec, domain_in

_CUSTOM_BASELINES = (
    {"cumulative": "a * log(1 + t**2)"},
    {"cumulative": "a * t + sqrt(t)"},
    {"rate": "a / (1 + t**2)"},
)
_CUSTOM_DENSITY = "a**2 * w * exp(-a * w)"
_FRAILTIES = {"car": {"gamma"}, "correlated": {"gamma"}, "hs-msite": {"gamma", "lognormal"}}
_PLAIN = [name for name in Baseline.choices if name in Survival.names()]
_BY_TRANSFORM = {"positive_stable", "power_variance", "compound_poisson"}
_CLOCKS = ("calendar", "gap")


def numbers(domain: Domain) -> st.SearchStrategy[float]:
    """Values in the typical range of a domain."""
    low, high = map(float, domain.typical)
    # Rounding keeps a failing example readable.
    within = st.floats(low, high).map(lambda value: round(value, 3) + 0.0)
    return (within | st.sampled_from([low, high])).filter(domain.__contains__)


@st.composite
def baselines(draw: st.DrawFn, families: Collection[str] | None = None) -> Baseline:
    """Baselines of these families, or of any."""
    family = draw(_classes(Baseline.choices, families))
    given: dict[str, Any] = {}
    plain = baselines(_PLAIN)
    if family is Cure:
        given = {"lifetime": draw(plain)}
    elif family is Mixture:
        share = numbers(_domain(family, "shares") or POSITIVE)
        given = {"components": [draw(plain), draw(plain)], "shares": [draw(share)]}
    elif family is ChangePoint:
        given = {"cuts": [draw(numbers(POSITIVE))], "pieces": [draw(plain), draw(plain)]}
    elif family is PolynomialHazard:
        given = {"coefficients": draw(st.lists(numbers(NON_NEGATIVE), min_size=1, max_size=3))}
    elif "cuts" in family.model_fields:
        cuts, rate = draw(_times()), numbers(_domain(family, "rates") or POSITIVE)
        given = {"cuts": cuts, "rates": [draw(rate) for _ in range(len(cuts) + 1)]}
    elif "parameters" in family.model_fields:
        given = draw(st.sampled_from(_CUSTOM_BASELINES)) | {"parameters": draw(_parameters())}
    return _filled(draw, family, given)


@st.composite
def frailties(draw: st.DrawFn, families: Collection[str] | None = None) -> Frailty:
    """Frailty laws of these families, or of any."""
    family, given = draw(_classes(Frailty.choices, families)), {}
    if "density" in family.model_fields:
        given = {"density": _CUSTOM_DENSITY, "parameters": draw(_parameters())}
    return _filled(draw, family, given)


@st.composite
def designs(draw: st.DrawFn, visits: bool = True, switches: bool = True) -> Design:
    """Designs with a horizon, and perhaps covariates, dropout, and visits or a switch `s`."""
    time = st.builds(dict, family=st.just("exponential"), rate=numbers(POSITIVE))
    laws = {
        "x": st.builds(dict, family=st.just("bernoulli"), p=st.sampled_from([0.5, 0, 1])),
        "z": st.just({"family": "normal", "mean": 0, "sd": 0.5}),
    }
    visit_times = draw(st.none() | _times()) if visits else None
    if switches and visit_times is None:
        laws["s"] = st.builds(dict, family=st.just("switch"), time=time)
    return Design.from_mapping(
        {
            "covariates": draw(st.fixed_dictionaries({}, optional=laws)),
            "dropout": draw(st.none() | time),
            "horizon": draw(numbers(POSITIVE)),
            "visits": visit_times,
        }
    )


@st.composite
def models(
    draw: st.DrawFn,
    kinds: Collection[str] | None = None,
    frailty_families: Collection[str] | None = None,
    baseline_families: Collection[str] | None = None,
    design: st.SearchStrategy[Design] | None = None,
) -> Model:
    """Models of these kinds and families, or of any, with effects of the design's covariates.

    A kind that allows none of the families asked for, as `car` allows only gamma, is left out.
    So are competing risks and multi-state models, which have no frailty.
    Models can be simulated, except that the events of `car` may explode.
    """
    named = [kind.model_fields["kind"].default for kind in _picked(Model.choices, kinds)]
    laws = {
        law.model_fields["family"].default for law in _picked(Frailty.choices, frailty_families)
    }
    if frailty_families is None:  # not every alpha or kind can use these, so they are asked for
        laws -= _BY_TRANSFORM
    named = [name for name in named if not issubclass(Model.choices[name], MarkovModel)]
    allowed = {name: laws & _FRAILTIES.get(name, laws) for name in named}
    if baseline_families is not None and "piecewise" not in baseline_families:
        allowed.pop("hs-msite", None)
    possible = [name for name in allowed if allowed[name]]
    if not possible:
        raise InputError("none of these kinds allows these families")
    name = draw(st.sampled_from(possible))
    kind = Model.choices[name]
    plan = draw(designs(switches="msite" not in name) if design is None else design)
    curves = baselines(baseline_families)
    # A lifetime needs a closed form.
    lifetimes = curves.filter(lambda curve: not isinstance(getattr(curve, "rate", 1), str))
    parts = {
        "baseline": curves,
        "promotion": baselines(["piecewise"]) if kind is HSMSite else lifetimes,
        "ratio": numbers(NON_NEGATIVE) | baselines(["exponential", "piecewise"]),
        "clock": st.just("calendar") if name in ("li", "cost") else st.sampled_from(_CLOCKS),
    }
    given = {"design": plan, "frailty": draw(frailties(sorted(allowed[name])))}
    for key in (key for key in ("recurrent", "terminal") if key in kind.model_fields):
        annotation: Any = kind.model_fields[key].annotation
        table: Any = draw(st.sampled_from(get_args(annotation) or [annotation]))
        if issubclass(table, Spec):
            effect = numbers(_domain(table, "effects") or POSITIVE)
            chosen = {part: draw(parts[part]) for part in parts if part in table.model_fields}
            chosen["effects"] = {covariate: draw(effect) for covariate in plan.covariates}
            if kind is Survival and not (
                chosen["baseline"].curve().breaks or "s" in plan.covariates
            ):
                chosen["regression"] = draw(st.sampled_from(["proportional", "accelerated"]))
            if "period" in table.model_fields:
                may_be_discrete = kind is Survival and "s" not in plan.covariates
                periods = [None, None, 0.25] if may_be_discrete else [None]
                chosen["period"] = draw(st.sampled_from(periods))
            given[key] = _filled(draw, table, chosen)
    return _filled(draw, kind, given)


@st.composite
def event_tables(
    draw: st.DrawFn, max_subjects: int = 12, ties: bool = True, delayed_entry: bool = False
) -> EventTable:
    """Small tables that follow no model, with a binary covariate `x`.

    With `ties`, times lie on a coarse grid, so they coincide within and between subjects.
    """
    n = draw(st.integers(1, max_subjects))
    lengths = np.array([draw(st.integers(1, 6)) for _ in range(n)])
    offsets, rows = np.append(0, np.cumsum(lengths)), int(lengths.sum())
    ticks = st.integers(1, 8).map(lambda k: k / 2)
    if not ties:
        ticks = st.integers(1, 4000).map(lambda k: k / 1000)
    times = np.array(draw(st.lists(ticks, min_size=rows, max_size=rows, unique=not ties)))
    stop = np.concatenate([np.sort(part) for part in np.split(times, offsets[1:-1])])
    status = np.full(rows, EVENT, dtype=np.int8)
    status[offsets[1:] - 1] = [draw(st.sampled_from([CENSORED, DEATH])) for _ in range(n)]
    fixed = pd.DataFrame({"x": [float(draw(st.booleans())) for _ in range(n)]})
    start = None
    if delayed_entry:
        start = np.roll(stop, 1)
        shares = [draw(st.sampled_from([0, 0.25, 0.5])) for _ in range(n)]
        start[offsets[:-1]] = stop[offsets[:-1]] * shares
    return EventTable(offsets, stop, status, fixed, given_start=start)


def _picked(choices: Mapping[str, Any], names: Collection[str] | None) -> list[Any]:
    names = [names] if isinstance(names, str) else names
    for name in names or ():
        if name not in choices:
            raise InputError(f"unknown name {shown(name)}; {suggestion(name, choices)}")
    return [choice for name, choice in choices.items() if names is None or name in names]


def _classes(choices: Mapping[str, Any], names: Collection[str] | None) -> st.SearchStrategy[Any]:
    return st.sampled_from(_picked(choices, names))


def _times() -> st.SearchStrategy[list[float]]:
    return st.lists(numbers(POSITIVE), min_size=1, max_size=3, unique=True).map(sorted)


def _parameters() -> st.SearchStrategy[dict[str, float]]:
    # Few values, since each new one costs a table of the cumulative or of the quantiles.
    return st.sampled_from([{"a": 1.0}, {"a": 2.0}])


def _domain(table: type[Spec], name: str) -> Domain | None:
    field = table.model_fields[name]
    return domain_in((*field.metadata, field.annotation))


def _filled(draw: st.DrawFn, table: Any, given: Mapping[str, Any]) -> Any:
    """An instance with these values, and a draw for each other field that has a domain."""
    domains = {name: _domain(table, name) for name in table.model_fields if name not in given}
    drawn = {name: draw(numbers(domain)) for name, domain in domains.items() if domain}
    return table(**drawn, **given)

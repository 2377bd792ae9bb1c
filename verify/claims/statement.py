"""A statement in the quantity language, tested by each of the three routes that applies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import sympy as sp

from ... import theory
from ...model import InputError, Model
from ...model.expressions import Call
from ...theory.laws import law_of
from ..evidence import Display, Evidence, Verdict
from ..formulas import walk
from ..montecarlo.comparison import observables
from ..montecarlo.paths import Simulator, simulate
from . import wording
from .declaration import Trial
from .effort import affordable, in_steps, is_slow
from .figures import comparison_chart, observed_side, side_name
from .ranges import Span, Where, spans_of
from .search import Outcome, search
from .shorthand import Shorthand
from .sides import language_sides
from .simulated import simulate_statement, window_in
from .time_limit import within

_PANELS = 3
_THOROUGH_ROUNDS = 20


@dataclass(frozen=True)
class _Case:
    """A statement for one model, whose values lie within the ranges."""

    model: Model
    node: Call
    spans: Mapping[str, Span]

    @property
    def family(self) -> Model:
        """What the cases that one search covers have in common."""
        ranged = {x: span.high for x, span in self.spans.items() if x in self.model.parameters}
        return self.model.with_values(ranged)

    def narrowed(self, point: Mapping[str, float]) -> "_Case":
        return _case(self.model, self.node, {x: Span(value, value) for x, value in point.items()})


def _case(model: Model, node: Call, spans: Mapping[str, Span]) -> _Case:
    names = {*model.parameters, *model.covariates, *({"t", "m"} & set(walk(node)))}
    own = {name: span for name, span in spans.items() if name in names}
    values = {x: min(max(v, own[x].low), own[x].high) for x, v in model.values.items() if x in own}
    if values.get("frailty.variance") == 0:  # a model with no frailty would hide the rest
        values["frailty.variance"] = own["frailty.variance"].high
    if "t" in own:
        own["t"] = replace(own["t"], cuts=tuple(law_of(model).breaks))
    return _Case(model.with_values(values), node, own)


@dataclass(frozen=True)
class Statement:
    """A relation that is to hold for each model, everywhere within `where`.

    A parameter that `where` leaves out keeps the model's value. Each model is simulated at its own
    values, moved into the ranges, so several models of one structure give several such points.
    """

    text: str
    models: Sequence[Model]
    where: Where
    note: str = ""
    """Words to set beside the formula, such as what its symbols mean."""
    let: Mapping[str, str] = field(default_factory=dict)
    """Abbreviations that the text may use, such as {"eta": "1/variance", "L(k)": ...}."""
    effort: float = 1
    """The share of the level's points to search, for quantities that are slow to evaluate."""
    thorough: bool = False
    """Search for longer, try points at high precision, and try narrower proofs."""
    simulator: Simulator | None = simulate
    """None leaves the Monte Carlo route out."""

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        cases = self._cases()
        families = list({case.family: case for case in cases}.values())
        trial.displays.extend(self._displays(families, trial))
        rounds = max(trial.level.rounds, _THOROUGH_ROUNDS * self.thorough)
        level = replace(trial.level, points=round(self.effort * trial.level.points), rounds=rounds)
        outcomes = []
        for case in families:
            sides = language_sides(case.model, case.node)
            try:
                sized = affordable(level, case.model, case.node, case.spans)
                if self.thorough and is_slow(case.model, case.node, case.spans):
                    sides = in_steps(sides, trial)
                outcome = search(sides, case.spans, replace(trial, level=sized), 2 * self.thorough)
            except InputError as error:
                summary = f"Cannot be evaluated over the whole range: {error}."
                yield Evidence("numeric", Verdict.INCONCLUSIVE, trial.part, summary)
                return
            if outcome.verdict != Verdict.HOLDS:
                yield from self._failed(case, outcome, cases, trial)
                return
            outcomes.append(outcome)
        if self._always_proves(trial) or cases[0].node.name == "==":
            yield _proof(families[: trial.level.models], trial, self.thorough)
        largest = max(outcome.largest_gap for outcome in outcomes)
        whole = Outcome(Verdict.HOLDS, sum(outcome.tried for outcome in outcomes), largest)
        yield whole.evidence(trial.part, _structures(families), cases[0].node.name)
        yield from self._simulated(cases, trial)

    def monte_carlo(self, trial: Trial) -> Iterator[Evidence]:
        """The Monte Carlo route as a check of its own, for when the simulator is under test."""
        return self._simulated(self._cases(), trial)

    def _always_proves(self, trial: Trial) -> bool:
        """The quick level spends its time for algebra on identities that are likely true."""
        return self.thorough or trial.level.models is None

    def _cases(self) -> list[_Case]:
        shorthand, spans = Shorthand(self.models[0], self.let), spans_of(self.where)
        node = cast(Call, shorthand.expand(shorthand.parse(self.text)))
        return [_case(model, node, spans) for model in self.models]

    def _displays(self, families: Sequence[_Case], trial: Trial) -> list[Display]:
        shorthand = Shorthand(families[0].model, self.let)
        written = shorthand.parse(self.text)
        earlier: list[Any] = [
            sp.And.make_args(x.formula) for x in trial.displays if x.text == "where"
        ]
        in_force = {equation.args[0]: equation for group in earlier for equation in group}
        needed = map(wording.typeset, shorthand.definitions(written))
        new = [equation for equation in needed if in_force.get(equation.args[0]) != equation]
        said = any(x.text.endswith(self.note) for x in trial.displays)
        note = f". {self.note}" if self.note and not said else ""
        text = f"{trial.part.capitalize()} ({self._scope(families, trial)}){note}"
        where = [Display("where", sp.And(*new))] if new else []
        return [Display(text, wording.typeset(written)), *where]

    def _scope(self, families: Sequence[_Case], trial: Trial) -> str:
        """The models and every range, or how the ranges differ from the statement's before."""
        first = families[0]
        ranges, before = wording.ranges(first.spans), dict(trial.spans)
        trial.spans.clear()
        trial.spans.update(first.spans)
        if before and before.keys() - {"t", "m"} <= first.spans.keys() <= before.keys():
            changed = {x: span for x, span in first.spans.items() if span != before[x]}
            ranges = ["other ranges as above" if changed else "ranges as above"]
            ranges = wording.ranges(changed) + ranges
        parts = [_structures(families), ", ".join(ranges)]
        if self.thorough and (held := _held(first)):
            parts.append(f"held at {wording.equations(held)}")
        return "; ".join(filter(None, parts))

    def _failed(
        self, case: _Case, outcome: Outcome, cases: Sequence[_Case], trial: Trial
    ) -> Iterator[Evidence]:
        numeric = outcome.evidence(trial.part, wording.structure(case.model), case.node.name)
        if outcome.example is None or outcome.widest is None:
            yield numeric
            return
        if self._always_proves(trial):
            yield _proof([case], trial, self.thorough)
        details = {**numeric.details, "model": case.model.to_mapping(), "held": _held(case)}
        yield replace(numeric, details=details)
        # The models' own values come first: other claims share their paths, and they give curves.
        places = [[other for other in cases if other.family == case.family][:_PANELS]]
        places += [[case.narrowed(point)] for point in (outcome.example.point, outcome.widest)]
        found = []
        for place, share in zip(places, trial.split(len(places)), strict=True):
            found = list(self._simulated(place, share))
            if refuting := [item for item in found if item.verdict == Verdict.REFUTED]:
                yield from refuting
                return
        summary = "The gap is too small, or the place too rarely reached, for simulation to see."
        for item in found:
            yield replace(item, verdict=Verdict.INCONCLUSIVE, summary=summary, statistic=None)

    def _simulated(self, cases: Sequence[_Case], trial: Trial) -> Iterator[Evidence]:
        at_start = "t" in cases[0].spans and cases[0].spans["t"].high == 0
        seen = observables(cases[0].node)
        of_costs = cases[0].model.kind == "cost" and any("count" in x.name for x in seen)
        if self.simulator is None or at_start or of_costs or not seen:
            return
        cases = list({case.model: case for case in cases}.values())[: trial.level.models]
        panels = []
        for case, share in zip(cases, trial.split(len(cases)), strict=True):
            window = window_in(case.model, case.spans)
            evidence, panel = simulate_statement(
                case.model, case.node, window, share, self.simulator
            )
            panels += filter(None, [panel])
            yield evidence
        if panels and not trial.charts:
            written = Shorthand(self.models[0], self.let).parse(self.text)
            label = side_name(written, observed_side(cases[0].node))
            panels = [replace(panel, y_label=label) for panel in panels[:_PANELS]]
            trial.charts.append(comparison_chart(trial.part, panels))


def _held(case: _Case) -> dict[str, float]:
    """The values that a statement leaves to its model."""
    values = dict.fromkeys(case.model.covariates, 0.0) | dict(case.model.values)
    return {name: value for name, value in values.items() if name not in case.spans}


def _structures(cases: Sequence[_Case]) -> str:
    return wording.structures([case.model for case in cases])


def _proof(cases: Sequence[_Case], trial: Trial, thorough: bool) -> Evidence:
    """The symbolic route. The search runs too, so running out of time here changes no verdict."""
    seconds = trial.level.proof_seconds
    answers = [within(seconds, partial(_prove, case, thorough)) for case in cases]
    proved = [case for case, answer in zip(cases, answers, strict=True) if answer]
    if len(proved) == len(cases):
        summary = f"Proved from the model's definition ({_structures(proved)})."
        return Evidence("symbolic", Verdict.HOLDS, trial.part, summary)
    if False in answers:
        where = wording.structure(cases[answers.index(False)].model)
        summary = f"Derived from the model's definition ({where}), it fails everywhere."
        return Evidence("symbolic", Verdict.REFUTED, trial.part, summary)
    summary = f"Proved only for {_structures(proved)}." if proved else "Not decided by algebra."
    return Evidence("symbolic", Verdict.INCONCLUSIVE, trial.part, summary)


def _prove(case: _Case, thorough: bool) -> bool | None:
    """First for any values of the parameters that are not ranged, then for the model's own."""
    fixed = {name: span.low for name, span in case.spans.items() if span.low == span.high}
    ranges = {name: (s.low, s.high) for name, s in case.spans.items() if name not in fixed}
    own = {name: value for name, value in case.model.values.items() if name not in case.spans}
    if case.model.frailty.degenerate:
        fixed |= {name: value for name, value in own.items() if name == "frailty.variance"}
    answer = theory.prove(case.model, case.node, fixed, ranges)
    if answer is None and thorough:
        return theory.prove(case.model, case.node, own | fixed, ranges)
    return answer

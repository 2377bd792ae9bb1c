"""Families that are made of other families."""

from typing import Annotated, ClassVar, Literal, Self

import sympy as sp
from pydantic import AfterValidator, Field, model_validator

from .baselines import Baseline, Times, Units
from .curves import Curve
from .domains import Domain
from .special import Blend, shares
from .symbols import TIME, Formula, exact

MAX_PARTS = 6

Chance = Annotated[float, Domain(0, 1, includes_low=True, typical=(0, 0.8), spread=1.5)]


def _has_closed_form(part: Baseline) -> Baseline:
    if part.curve().cumulative_formula is None:
        raise ValueError("needs a closed form: give its cumulative")
    return part


Part = Annotated[Baseline, AfterValidator(_has_closed_form)]
Parts = Annotated[tuple[Part, ...], Field(min_length=2, max_length=MAX_PARTS)]


def _mixed(chance: Formula, first: Curve, second: Curve) -> Curve:
    cumulatives = first.integral, second.integral
    ours, theirs = shares(chance, *cumulatives)
    rate = ours * first.rate_formula + theirs * second.rate_formula
    return Curve(rate, Blend(chance, *cumulatives), tuple(sorted({*first.breaks, *second.breaks})))


class Cure(Baseline):
    """Survival `cured + (1 - cured) S`, where S is that of `lifetime`."""

    family: Literal["cure"] = "cure"
    cured: Chance
    lifetime: Part

    def define(self) -> Curve:
        return _mixed(self.cured, Curve(sp.S.Zero, sp.S.Zero), self.lifetime.define())

    def units(self, time: Formula, score: Formula) -> Units:
        return self.lifetime.units(time, sp.S.Zero)


class Mixture(Baseline):
    """A lifetime from one of the `components`.

    `shares[j]` is the chance of component j, given that it is not an earlier one.
    """

    family: Literal["mixture"] = "mixture"
    components: Parts
    shares: tuple[Chance, ...]

    @model_validator(mode="after")
    def _last_takes_the_rest(self) -> Self:
        if len(self.shares) != len(self.components) - 1:
            raise ValueError(
                f"{len(self.components)} components need {len(self.components) - 1} shares, not "
                f"{len(self.shares)}: the last component takes the rest"
            )
        return self

    def define(self) -> Curve:
        *earlier, curve = (part.define() for part in self.components)
        for share, part in reversed(list(zip(self.shares, earlier, strict=True))):
            curve = _mixed(share, part, curve)
        return curve

    def units(self, time: Formula, score: Formula) -> Units:
        # Like components would never part if they began alike, so the earlier are made shorter.
        found, last = {}, len(self.components) - 1
        for k, part in enumerate(self.components):
            found |= part.units(time * sp.Integer(4) ** (k - last), sp.S.Zero)
        return found


class ChangePoint(Baseline):
    """The rate is that of `pieces[j]` on (cuts[j-1], cuts[j]]. The clock runs on across a cut."""

    settings: ClassVar[frozenset[str]] = frozenset({"cuts"})
    family: Literal["change_point"] = "change_point"
    cuts: Times
    pieces: Parts

    @model_validator(mode="after")
    def _one_family_a_piece(self) -> Self:
        if len(self.pieces) != len(self.cuts) + 1:
            raise ValueError(
                f"{len(self.cuts)} cuts need {len(self.cuts) + 1} pieces, not {len(self.pieces)}"
            )
        return self

    def define(self) -> Curve:
        curves, cuts = [part.define() for part in self.pieces], [*map(exact, self.cuts)]
        levels = [curves[0].integral]
        for cut, curve in zip(cuts, curves[1:], strict=True):
            # Fits compute each case at all times, so it must stay positive before its cut too.
            reached = curve.integral.xreplace({TIME: sp.Max(TIME, cut, evaluate=False)})
            levels.append(reached + (levels[-1] - curve.integral).subs(TIME, cut))
        within = [*(cut >= TIME for cut in cuts), True]
        rates = [curve.rate_formula for curve in curves]
        rate, cumulative = (sp.Piecewise(*zip(x, within, strict=True)) for x in (rates, levels))
        breaks = {*self.cuts, *(cut for curve in curves for cut in curve.breaks)}
        return Curve(rate, cumulative, tuple(sorted(breaks)))

    def units(self, time: Formula, score: Formula) -> Units:
        return {k: unit for part in self.pieces for k, unit in part.units(time, score).items()}

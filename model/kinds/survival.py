"""The single-event model: a lifetime, with no recurrent part."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from ..base import Model
from ..baselines import Baseline
from ..distributions import Switch
from ..domains import Positive
from ..errors import InputError, shown, suggestion
from ..frailties import Frailty
from ..process import NO_EVENTS, Process
from ..symbols import Floats
from ..tables import Terminal


class _Absent(Frailty):
    """No frailty, and so no parameter of one to fit."""

    @property
    def degenerate(self) -> bool:
        return True

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return np.ones(n)

    def to_mapping(self) -> dict[str, Any]:
        return {}


class Lifetime(Terminal):
    settings: ClassVar[frozenset[str]] = frozenset({"period"})
    regression: Literal["proportional", "accelerated"] = "proportional"
    """Whether the effects are log ratios of hazards, or of times."""
    period: Positive | None = None
    """If given, the lifetime is discretised: death is put at the end of its period."""


class Survival(Model):
    """Death at hazard w h(t), where w is 1 unless there is a [frailty]."""

    kind: Literal["survival"] = "survival"
    frailty: Frailty = _Absent.model_construct(family="none")
    terminal: Lifetime

    def processes(self) -> tuple[Process, Process]:
        table = self.terminal
        return NO_EVENTS, table.process(regression=table.regression, period=table.period)

    @model_validator(mode="after")
    def _time_can_be_stretched(self) -> Self:
        accelerated = self.terminal.regression == "accelerated"
        if accelerated and self.terminal.baseline.curve().breaks:
            raise ValueError("accelerated regression would move the baseline's fixed cuts")
        for name in self.terminal.effects if accelerated or self.terminal.period else ():
            if isinstance(self.design.covariates.get(name), Switch):
                cause = "accelerated regression" if accelerated else "a discretised lifetime"
                raise ValueError(f"{cause} needs {name} to be fixed in time")
        return self

    @classmethod
    def names(cls) -> list[str]:
        """Each family that is made of plain numbers, with and without `-cure` and `-aft`."""
        endings = ("", "-aft", "-cure", "-cure-aft")
        return [
            name + x for name, family in Baseline.choices.items() if _usual(family) for x in endings
        ]

    @classmethod
    def named(cls, name: str, frailty: str | None = None, period: float | None = None) -> Self:
        """A structure to fit, such as "weibull" or "gamma-cure-aft". Its values mean nothing."""
        if name not in cls.names():
            plain = [known for known in cls.names() if "-" not in known]
            raise InputError(
                f"no lifetime is called {shown(name)}; {suggestion(name, plain)}; each may end in "
                "-cure, -aft or -cure-aft"
            )
        family, *options = name.split("-")
        baseline: dict[str, Any] = {"family": family} | _usual(Baseline.choices[family])
        if "cure" in options:
            baseline = {"family": "cure", "cured": 0.5, "lifetime": baseline}
        regression = "accelerated" if "aft" in options else "proportional"
        tables = {"terminal": {"baseline": baseline, "regression": regression, "period": period}}
        if frailty is not None:
            tables["frailty"] = {"family": frailty} | _usual(Frailty.choices.get(frailty))
            tables["frailty"] |= {"power": 1.5} if "power" in tables["frailty"] else {}
        return cls.from_mapping(tables)


def _usual(family: Any) -> dict[str, float]:
    """A value for each key of a family, if all of them are plain numbers."""
    fields = {k: v for k, v in family.model_fields.items() if k != "family"} if family else {}
    return dict.fromkeys(fields, 0.5) if all(x.annotation is float for x in fields.values()) else {}

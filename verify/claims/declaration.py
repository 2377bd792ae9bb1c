"""What a claim declares, and what its checks are given to work with."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...model.seeds import child_seed
from ...model.symbols import Formula
from ..charts import Chart
from ..evidence import Display, Evidence, Verdict
from ..levels import Level
from ..runner import Progress, silent
from .ranges import Span


@dataclass(frozen=True)
class Trial:
    """One check's turn. Beside its evidence, it may add displays, charts and problems."""

    level: Level
    seed: int
    """The run's seed. Checks that simulate one model with it share one sample."""
    label: str
    part: str
    false_alarm: float
    """The chance with which this check may refute a true statement."""
    displays: list[Display] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    progress: Progress = silent
    spans: dict[str, Span] = field(default_factory=dict)
    """The ranges that were last shown."""

    def show(self, text: str, formula: Formula | None = None) -> None:
        """Put what is being tested in the report."""
        self.displays.append(Display(f"{self.part.capitalize()}: {text}", formula))

    def own_seed(self, *labels: int | str) -> int:
        return child_seed(self.seed, self.label, *labels)

    def split(self, count: int) -> list["Trial"]:
        """Trials that share this one's chance of a false alarm."""
        share = self.false_alarm / max(count, 1)
        return [replace(self, label=f"{self.label}/{i}", false_alarm=share) for i in range(count)]


Check = Callable[[Trial], Iterable[Evidence]]
"""Tests one statement by one or more routes. Any function of this shape will do."""


def together(*checks: Check) -> Check:
    """Several routes to one statement, which must therefore not contradict each other."""

    def check(trial: Trial) -> Iterator[Evidence]:
        for route, share in zip(checks, trial.split(len(checks)), strict=True):
            yield from route(share)

    return check


def without_chart(check: Check) -> Check:
    return lambda trial: check(replace(trial, charts=[]))


def without_display(check: Check) -> Check:
    return lambda trial: check(replace(trial, displays=[], spans={}))


@dataclass(frozen=True)
class Claim:
    """A statement and its form: exact, exact under a `condition`, or with `exact_cases`."""

    id: str
    title: str
    stated: Sequence[Check]
    """The claim as printed, over its whole range."""
    condition: str = ""
    under_condition: Sequence[Check] = ()
    exact_cases: Sequence[Check] = ()
    """For an approximation, the cases in which it must be exact."""
    corrected: Sequence[Check] = ()
    """What is true in its place. The run fails unless this holds."""
    finding: str = ""
    typographical: bool = False
    expected: Verdict = Verdict.HOLDS
    derivation: Callable[[], Iterable[Display]] = tuple
    charts: Callable[[], Iterable[Chart]] = tuple
    chapter: str = ""
    target: str | None = None
    """The argument of `recurra verify` that reaches this claim: its id or its file."""
    built_in: bool = False
    """A search or simulation of the ledger that settles nothing is a bug."""

    def __post_init__(self) -> None:
        if not self.stated or bool(self.condition) != bool(self.under_condition):
            raise ValueError(f"{self.id}: give `stated`, and a condition along with its checks")
        if self.under_condition and self.exact_cases:
            raise ValueError(f"{self.id}: a claim is conditional or approximate, not both")

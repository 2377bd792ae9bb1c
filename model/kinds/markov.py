"""Markov models, in which a subject moves between states. Competing risks are the simplest."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import StringConstraints, model_validator

from ..base import Model
from ..errors import InputError, suggestion
from ..frailties import Frailty
from ..process import Process
from ..spec import Named
from ..tables import Terminal
from .survival import Survival

STATE = "state"
"""The column of an event table that holds the state occupied over each row."""
ALIVE = "alive"
MAX_MOVES = 50
_ABSENT = Survival.model_fields["frailty"].default

State = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Transition(Terminal):
    """The hazard of moving from `source` to `target`, at the time since the start."""

    source: State
    target: State


class Move(NamedTuple):
    name: str
    source: str
    target: str
    table: Terminal


class MarkovModel(Model):
    """Each move has its own baseline and effects. A state with no way out is absorbing."""

    frailty: Frailty = _ABSENT

    @property
    def moves(self) -> list[Move]:
        raise NotImplementedError

    @property
    def start(self) -> str:
        return self.moves[0].source

    @property
    def states(self) -> tuple[str, ...]:
        """The starting state, then the others as they are first named."""
        named = (state for move in self.moves for state in (move.source, move.target))
        return tuple(dict.fromkeys([self.start, *named]))

    @property
    def absorbing(self) -> tuple[str, ...]:
        sources = {move.source for move in self.moves}
        return tuple(state for state in self.states if state not in sources)

    @property
    def covariates(self) -> tuple[str, ...]:
        effects = (name for move in self.moves for name in move.table.effects)
        return tuple(dict.fromkeys([*self.design.covariates, *effects]))

    def rates(self) -> list[Process]:
        """Each move's hazard, as formulas in the parameters whose curves also give numbers."""
        return [move.table.process().at(self.values) for move in self.symbolic().moves]

    def processes(self) -> tuple[Process, Process | None]:
        raise InputError(
            f"this is not available for a {self.kind} model, which has a hazard for each move: "
            "see theory.state_probabilities and theory.transition_probabilities"
        )

    @model_validator(mode="after")
    def _is_a_chain(self) -> Self:
        if self.frailty != _ABSENT:
            raise ValueError(
                f"frailty.family = {self.frailty.family!r}: a {self.kind} model is Markov, so it "
                "takes no frailty"
            )
        if not 1 <= len(self.moves) <= MAX_MOVES:
            raise ValueError(f"a {self.kind} model needs 1 to {MAX_MOVES} causes or transitions")
        seen = set()
        for name, source, target, _ in self.moves:
            if source == target or (source, target) in seen:
                fault = "stays in its state" if source == target else "is given twice"
                raise ValueError(f"{name}: the move from {source!r} to {target!r} {fault}")
            seen.add((source, target))
        if self.start not in (sources := {source for source, _ in seen}):
            raise ValueError(f"initial: no transition leaves it; {suggestion(self.start, sources)}")
        if STATE in self.covariates:
            raise ValueError(f"a covariate cannot be called {STATE!r} in a {self.kind} model")
        return self


class CompetingRisks(MarkovModel):
    """Death from the first of several causes, each given by its cause-specific hazard."""

    kind: Literal["competing"] = "competing"
    causes: Named[Terminal]

    @property
    def moves(self) -> list[Move]:
        return [Move(name, ALIVE, name, table) for name, table in self.causes.items()]


class MultiState(MarkovModel):
    """Any transitions. All start in `initial`, by default the source of the first transition."""

    kind: Literal["multistate"] = "multistate"
    initial: State | None = None
    transitions: Named[Transition]

    @property
    def moves(self) -> list[Move]:
        return [Move(name, x.source, x.target, x) for name, x in self.transitions.items()]

    @property
    def start(self) -> str:
        return self.initial or super().start

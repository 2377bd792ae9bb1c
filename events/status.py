"""What the codes of a status column stand for."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError, shown, suggestion
from . import cells
from .histories import Rows, after_death
from .problems import Problems, listed
from .table import CENSORED, DEATH, EVENT

MEANINGS = {"censored": CENSORED, "event": EVENT, "death": DEATH}
Codes: TypeAlias = Mapping[Any, Any]
UNKNOWN = -1


def _key(code: object) -> str:
    """One spelling for 1, 1.0, "1" and TRUE."""
    word = str(code).strip().lower()
    try:
        return f"{float(cells.TRUTH.get(word, word)):.15g}"
    except ValueError:
        return word


def _meanings(codes: Codes | None) -> dict[str, int]:
    if codes is None:
        return MEANINGS | {str(status): status for status in MEANINGS.values()}
    if not isinstance(codes, Mapping):
        raise InputError(f"codes = {shown(codes)}: must be like {{'censored': 1, 'death': 2}}")
    meanings: dict[str, int] = {}
    for meaning, some in codes.items():
        if meaning not in MEANINGS and isinstance(some, str) and some in MEANINGS:
            meaning, some = some, meaning
        if meaning not in MEANINGS:
            raise InputError(f"codes: unknown {shown(meaning)}; {suggestion(meaning, MEANINGS)}")
        for code in some if pd.api.types.is_list_like(some) else [some]:
            if meanings.setdefault(_key(code), MEANINGS[meaning]) != MEANINGS[meaning]:
                raise InputError(f"codes: {shown(code)} has two meanings")
    return meanings


class Status:
    """A status column, decoded; and advice when its codes cannot mean what was assumed."""

    def __init__(self, column: pd.Series, codes: Codes | None, problems: Problems) -> None:
        self.index, found = pd.factorize(column)
        self.keys = [_key(code) for code in found]
        self.meanings, self.stated = _meanings(codes), codes is not None
        decoded = [self.meanings.get(key, UNKNOWN) for key in self.keys]
        self.values: NDArray[np.int8] = np.array([*decoded, UNKNOWN], np.int8)[self.index]
        empty = np.array([key in cells.MISSING for key in self.keys] + [True])[self.index]
        problems.add(f"{column.name} is empty", empty)
        self.unknown = sorted(set(self.keys) - set(self.meanings) - set(cells.MISSING))
        problem = f"{column.name} has a code of unknown meaning ({listed(self.unknown, 10)})"
        problems.add(problem, (self.values == UNKNOWN) & ~empty)

    def advise(self, rows: Rows, problems: Problems) -> None:
        """Name the likely coding, if the sorted rows contradict the one in use."""
        present = sorted(set(self.keys) - set(cells.MISSING))
        if not self.stated and present == ["1", "2"] and rows.first.all():
            problems.hints.append(
                "Every subject has one row and none has status 0, so 1 likely means censored and "
                "2 death. If so, pass codes={'censored': 1, 'death': 2}; "
                "if not, codes={'event': 1, 'death': 2}."
            )
            problems.add("status 1 with no end of follow-up", rows.source[rows.event])
        elif self.unknown or after_death(rows, rows.death).any():
            likely = self._likely(rows, present)
            advice = "State the codes, as in codes={'censored': 0, 'event': 1, 'death': [2, 3]}."
            if likely:
                said = ", ".join(f"{' and '.join(v)} {k}" for k, v in likely.items())
                codes = {k: [*map(int, v)] if v[1:] else int(v[0]) for k, v in likely.items()}
                advice = f"The likely coding is {said}. If so, pass codes={codes}."
            if likely or self.unknown:
                problems.hints.append(advice)

    def _likely(self, rows: Rows, present: list[str]) -> dict[str, list[str]]:
        """Codes that rows follow are events; the lowest other is censoring; the rest, deaths."""
        if len(present) > 6 or not all(key.isdecimal() for key in present):
            return {}
        key = np.array([*self.keys, ""])[self.index[rows.source]]
        final = [code for code in present if not after_death(rows, key == code).any()]
        censored = ["0"] if "0" in present else final[:1]
        likely = {
            "censored": censored,
            "event": [code for code in present if code not in final + censored],
            "death": [code for code in final if code not in censored],
        }
        # Two kinds of event and no death is more likely a stray row than another coding.
        if len(likely["event"]) > 1 or not likely["death"]:
            return {}
        return {meaning: codes for meaning, codes in likely.items() if codes}

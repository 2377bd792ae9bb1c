"""The options of every command that reads event data."""

import re
import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from ..events import EventTable

DataFile = Annotated[
    Path,
    Parameter(
        help="A CSV, TSV, Parquet or xlsx file with the columns id; time, or start and stop; "
        "status (0 censored, 1 event, 2 death), or event and death; and any covariates."
    ),
]
Formula = Annotated[
    str | None,
    Parameter(help="The covariates, such as 'age + sex'. By default none, or a model file's."),
]


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: Annotated[
        str | None,
        Parameter(help="Columns that have other names, such as start=t.start,stop=t.stop."),
    ] = None
    codes: Annotated[
        str | None, Parameter(help="What the status means, such as censored=0,event=1,death=2,3.")
    ] = None
    drop_missing: Annotated[
        bool, Parameter(help="Leave out subjects who lack a covariate in use, and list them.")
    ] = False
    trim_overlaps: Annotated[
        bool, Parameter(help="Start a row that overlaps the one before where that one stops.")
    ] = False
    decimal: Annotated[
        Literal[".", ","] | None,
        Parameter(help="The decimal mark, '.' or ',', where it is in doubt.", show_choices=False),
    ] = None
    sheet: Annotated[str | None, Parameter(help="The sheet of a workbook.")] = None

    def table(self, path: Path, *used: Any) -> "EventTable":
        """Read the file. `used` holds the formulas, or lists of terms, that must not be missing."""
        from .. import events

        columns = pairs("--columns", self.columns, "start=t.start,stop=t.stop")
        codes = pairs("--codes", self.codes, "censored=0,event=1,death=2,3")
        table = events.read(
            path,
            {role: name or None for role, name in columns.items()},
            codes={meaning: some.split(",") for meaning, some in codes.items()} or None,
            trim_overlaps=self.trim_overlaps,
            decimal=self.decimal,
            sheet=self.sheet,
        )
        for terms in filter(None, used) if self.drop_missing else ():
            table = events.drop_missing(table, terms)
        return table

    @property
    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def pairs(option: str, text: str | None, example: str) -> dict[str, str]:
    """`a=x,b=y,z` as {"a": "x", "b": "y,z"}: only a comma before `name=` starts a pair."""
    from ..model.errors import InputError, shown

    parts = [x.partition("=") for x in re.split(r",(?=\s*[\w.\[\]]+\s*=)", text)] if text else []
    found = {key.strip(): value.strip() for key, sign, value in parts if sign}
    if len(found) < len(parts):
        raise InputError(f"{option} {shown(text)}: give each name once, as in {example}")
    return found


def command_line(name: str, path: Path, options: dict[str, Any]) -> str:
    """The command that repeats a run. None and False are left out."""
    words = ["recurra", name, str(path)]
    for key, value in options.items():
        if value is not None and value is not False:
            words += [f"--{key.replace('_', '-')}", *[str(value)] * (value is not True)]
    return shlex.join(words)


def in_options(message: str) -> str:
    """The library's advice about its arguments, as advice about the command's options."""

    def codes(found: re.Match[str]) -> str:
        return "--codes " + re.sub(r"['\[\] ]", "", found[1]).replace(":", "=")

    message = re.sub(r"\bcodes=\{([^{}]*)\}", codes, message)
    message = re.sub(r"\bdecimal='(.)'", r"--decimal \1", message)
    message = re.sub(r"(with|its) `(columns|sheet|codes)`", r"\1 --\2", message)
    for argument, option in {
        "trim_overlaps=True": "--trim-overlaps",
        "read the data with drop_missing set to the formula": "pass --drop-missing",
        "columns={'cause': None}": "--columns cause=",
        "columns={'count': None}": "--columns count=",
        "read the data with columns={'death': 'status'}": "pass --columns death=status",
        "fit.bayes with baseline='gamma-process'": "--method bayes --baseline gamma-process",
        "use fit.bayes": "use --method bayes",
    }.items():
        message = message.replace(argument, option)
    return message

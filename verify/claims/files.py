"""Users' claims, from a claims file or from Python."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field, PlainValidator, field_validator

from ... import theory
from ...model import InputError, Model, load
from ...model.domains import NON_NEGATIVE, REAL
from ...model.errors import shown, suggestion
from ...model.expressions import Call
from ...model.files import FilePath, read_toml
from ...model.spec import Named, Spec, dotted_items
from ..formulas import leaves_of, walk
from . import wording
from .declaration import Claim
from .statement import Statement

MAX_CLAIMS_IN_FILE = 200
MAX_QUANTITIES = 40
MAX_COUNT = 100_000
MAX_MAGNITUDE = 1e100


def _span(given: Any) -> tuple[float, float]:
    ends = given if isinstance(given, list | tuple) else (given, given)
    try:
        low, high = map(REAL.check, ends)
    except ValueError:
        raise ValueError("must be a finite number, or a range [low, high] of two") from None
    if low > high:
        raise ValueError("the low end comes first")
    if max(-low, high) > MAX_MAGNITUDE:
        raise ValueError(f"must be at most {MAX_MAGNITUDE:g} in size")
    return low, high


class _Declaration(Spec):
    id: str
    model: Any
    statement: str
    where: Named[Annotated[tuple[float, float], PlainValidator(_span)]] = Field(
        default_factory=dict
    )
    title: str = ""

    @field_validator("id")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not name.strip() or len(name) > 200 or not name.isprintable():
            raise ValueError("must be 1 to 200 printable characters")
        return name

    @field_validator("where", mode="before")
    @classmethod
    def _full_names(cls, where: Any) -> Any:
        if not isinstance(where, Mapping):
            return where
        items = [
            ("frailty.variance" if x == "variance" else x, span) for x, span in dotted_items(where)
        ]
        if twice := _repeated([name for name, _ in items]):
            raise ValueError(f"{twice} is given twice")
        return dict(items)


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def claim(
    id: str,
    model: Model | FilePath | Mapping[str, Any],
    statement: str,
    where: Mapping[str, float | tuple[float, float] | list[float]] | None = None,
    title: str = "",
) -> Claim:
    """A claim that `statement` holds for `model`, everywhere within `where`."""
    fields = {"id": id, "model": model, "statement": statement, "title": title}
    return _claim(_Declaration.from_mapping(fields | {"where": where or {}}))


def _claim(declared: _Declaration) -> Claim:
    model = load(declared.model)
    node = cast(Call, theory.parse(model, declared.statement, relation=True))
    if sum(isinstance(item, Call) for item in leaves_of(node)) > MAX_QUANTITIES:
        raise InputError(f"statement: more than the limit of {MAX_QUANTITIES} distinct quantities")
    wording.typeset(node)  # refuses numbers that would fill memory
    for name in sorted({"t", "m"} & set(walk(node)) - set(declared.where)):
        raise InputError(f"where: the statement uses {name}, so give it a value or a range")
    for name, (low, high) in declared.where.items():
        _check_range(model, name, low, high)
    # The extremes show a quantity that the model lacks, or a count that goes below 0.
    theory.evaluate(model, Call("-", node.arguments), **declared.where)
    title = declared.title or " ".join(declared.statement.split())
    stated = [Statement(declared.statement, [model], declared.where, thorough=True)]
    return Claim(declared.id, title, stated, chapter="Your claims")


def _check_range(model: Model, name: str, low: float, high: float) -> None:
    domains = {"t": NON_NEGATIVE, "m": NON_NEGATIVE} | dict.fromkeys(model.covariates, REAL)
    domains |= {key: parameter.domain for key, parameter in model.parameters.items()}
    if name not in domains:
        raise InputError(f"where: unknown name {shown(name)}; {suggestion(name, domains)}")
    for end in (low, high):
        if end not in domains[name]:
            raise InputError(f"where.{name} = {end:g}: must be {domains[name]}")
        if name == "m" and (end != round(end) or end > MAX_COUNT):
            raise InputError(f"where.m = {end:g}: must be a whole number up to {MAX_COUNT:,}")


def load_claims(path: FilePath) -> list[Claim]:
    """The claims of a file, all validated before any is run."""
    content = read_toml(path)
    for key in sorted(set(content) - {"claim"}):
        raise InputError(f"{path}: unknown key {shown(key)}; a claims file has [[claim]] tables")
    tables = content.get("claim")
    if not isinstance(tables, list) or not tables:
        raise InputError(f"{path}: no claims; start each with [[claim]], in double brackets")
    if len(tables) > MAX_CLAIMS_IN_FILE:
        raise InputError(f"{path}: {len(tables):,} claims; the limit is {MAX_CLAIMS_IN_FILE}")
    claims = []
    for number, table in enumerate(tables, start=1):
        try:
            declared = _Declaration.from_mapping(table)
            if isinstance(declared.model, str):
                declared = declared.model_copy(update={"model": Path(path).parent / declared.model})
            claims.append(replace(_claim(declared), target=str(path)))
        except InputError as error:
            name = table.get("id", number) if isinstance(table, Mapping) else number
            lines = (f"{path}: claim {shown(name)}: {line}" for line in str(error).splitlines())
            raise InputError("\n".join(lines)) from None
    if twice := _repeated([item.id for item in claims]):
        raise InputError(f"{path}: two claims have the id {shown(twice)}")
    return claims

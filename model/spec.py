"""Immutable, validated pieces of a file, with errors that name the key, value and allowed range."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    NoReturn,
    Self,
    TypeVar,
    get_args,
)

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails

from .domains import Domain
from .errors import InputError, shown, suggestion

Path = tuple[str | int, ...]
V = TypeVar("V")


class FrozenDict(dict[str, V]):
    """A dict that cannot change, so that what holds it can be hashed and shared."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a model cannot be changed in place; use with_values()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse  # pyright: ignore[reportAssignmentType]

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type, tuple[dict[str, V]]]:
        return type(self), (dict(self),)


Named = Annotated[Mapping[str, V], AfterValidator(FrozenDict)]


class Parameter(NamedTuple):
    value: float
    domain: Domain
    path: Path


def dotted(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


def dotted_items(
    table: Mapping[str, Any], is_leaf: Callable[[Mapping[str, Any]], bool] = lambda table: False
) -> Iterator[tuple[str, Any]]:
    """Entries by dotted name. TOML reads an unquoted `frailty.variance = 1` as nested tables."""
    for key, value in table.items():
        if isinstance(value, Mapping) and not is_leaf(value):
            yield from ((f"{key}.{inner}", x) for inner, x in dotted_items(value, is_leaf))
        else:
            yield key, value


class _Checked(type(BaseModel)):
    """Direct construction raises InputError. Nested validation bypasses this, keeping its path."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except ValidationError as error:
            raise InputError(_explain(error)) from None


class Spec(BaseModel, metaclass=_Checked):
    """A table of a file. A field whose type carries a `Domain` is a parameter."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, validate_default=True)
    settings: ClassVar[frozenset[str]] = frozenset()
    """Fields that hold numbers but describe structure, and so are not parameters."""

    if TYPE_CHECKING:  # frozen models are hashable, which type checkers cannot tell

        def __hash__(self) -> int: ...

    @classmethod
    def from_mapping(cls, mapping: object) -> Self:
        try:
            return cls.model_validate(mapping)
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    def to_mapping(self) -> dict[str, Any]:
        """The plain data of the file, which `from_mapping` reads back to an equal object."""
        fields = {name: _plain(value) for name, value in self if value is not None}
        return {name: value for name, value in fields.items() if value != {}}

    @model_validator(mode="wrap")
    @classmethod
    def _read_table(cls, data: Any, handler: Any) -> Any:
        if not isinstance(data, Mapping):
            return handler(data)
        return cls._from_table(dict(data), handler)

    @classmethod
    def _from_table(cls, table: dict[str, Any], handler: Any) -> Any:
        """Validate the known keys, and report unknown ones along with any other problem."""
        fields = cls.model_fields
        problems: list[Any] = [
            _problem(key, value, f"unknown key; {suggestion(key, fields)}")
            for key, value in table.items()
            if key not in fields
        ]
        try:
            checked = handler({key: table[key] for key in table if key in fields})
            if not problems:
                return checked
        except ValidationError as error:
            problems += error.errors()
        raise ValidationError.from_exception_data(cls.__name__, problems)

    @classmethod
    @cache
    def _domains(cls) -> dict[str, Domain | None]:
        fields = cls.model_fields.items()
        return {name: domain_in((*field.metadata, field.annotation)) for name, field in fields}

    def numbers(self, path: Path = (), settings: bool = False) -> Iterator[Parameter]:
        """Every parameter below this table, and with `settings` every other number too."""
        for name, domain in self._domains().items():
            if settings or name not in self.settings:
                yield from _numbers(getattr(self, name), domain, (*path, name), settings)

    def symbolic(self, path: Path = ()) -> Self:
        """A copy in which each parameter is the sympy symbol of its dotted name."""
        changes = {
            name: _symbolic(getattr(self, name), domain, (*path, name))
            for name, domain in self._domains().items()
            if name not in self.settings
        }
        return self.model_copy(update=changes)


class Choice(Spec):
    """One of several classes, picked by a key such as `family`.

    A direct subclass starts a set of choices. Giving the key a default in a class below it
    registers that class, so a new family or kind needs no entry anywhere else.
    """

    tag: ClassVar[str] = "family"
    choices: ClassVar[dict[str, Any]]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if Choice in cls.__bases__:
            cls.choices = {}
        if not cls.model_fields[cls.tag].is_required():
            cls.choices.setdefault(cls.model_fields[cls.tag].default, cls)

    @classmethod
    def _from_table(cls, table: dict[str, Any], handler: Any) -> Any:
        field = cls.model_fields[cls.tag]
        allowed = {name: kind for name, kind in cls.choices.items() if issubclass(kind, cls)}
        if not field.is_required():
            allowed = {field.default: cls}
        name = table.get(cls.tag, field.default)
        if not isinstance(name, str) or name not in allowed:
            reason = f"not available here; {suggestion(name, allowed)}"
            if cls.tag not in table:
                name, reason = None, f"is missing. Allowed: {', '.join(sorted(allowed))}"
            problem = _problem(cls.tag, name, reason)
            raise ValidationError.from_exception_data(cls.__name__, [problem])
        if allowed[name] is cls:
            return super()._from_table(table, handler)
        return allowed[name].model_validate(table)


def domain_in(annotations: tuple[Any, ...]) -> Domain | None:
    """The domain declared anywhere within these annotations."""
    for annotation in annotations:
        if isinstance(annotation, Domain):
            return annotation
        if found := domain_in(get_args(annotation)):
            return found
    return None


def _numbers(value: Any, domain: Domain | None, path: Path, settings: bool) -> Iterator[Parameter]:
    if isinstance(value, Spec):
        yield from value.numbers(path, settings)
    elif isinstance(value, Mapping | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _numbers(item, domain, (*path, key), settings)
    elif isinstance(value, float) and domain:
        yield Parameter(value, domain, path)


def _symbolic(value: Any, domain: Domain | None, path: Path) -> Any:
    if isinstance(value, Spec):
        return value.symbolic(path)
    if isinstance(value, Mapping):
        return FrozenDict({key: _symbolic(v, domain, (*path, key)) for key, v in value.items()})
    if isinstance(value, tuple):
        return tuple(_symbolic(item, domain, (*path, index)) for index, item in enumerate(value))
    return domain.symbol(dotted(path)) if isinstance(value, float) and domain else value


def _plain(value: Any) -> Any:
    if isinstance(value, Spec):
        return value.to_mapping()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _problem(key: object, value: object, reason: str) -> InitErrorDetails:
    context = {"error": ValueError(reason)}
    return InitErrorDetails(type="value_error", loc=(str(key),), input=value, ctx=context)


_REASONS = {
    "missing": "is missing",
    "model_type": "must be a table of keys and values",
    "dict_type": "must be a table of keys and values",
    "tuple_type": "must be a list",
    "string_type": "must be text in quotes",
}


def _explain(error: ValidationError) -> str:
    lines = []
    for problem in error.errors():
        reason = problem.get("ctx", {}).get("error") or _REASONS.get(
            problem["type"], problem["msg"]
        )
        value, where = problem["input"], dotted(problem["loc"])
        if where and value is not None and not isinstance(value, Mapping | Spec):
            where += f" = {shown(value)}"
        lines.append(f"{where}: {reason}" if where else str(reason))
    return "\n".join(lines)

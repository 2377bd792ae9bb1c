"""Which column plays which role."""

from collections.abc import Mapping, Sequence

from ..model.errors import InputError, shown, suggestion

TIMES = ("time", "start", "stop", "lower", "upper")
OUTCOMES = ("status", "event", "death")
ROLES = ("id", "cluster", *TIMES, *OUTCOMES, "count", "cost", "death_after", "cause")
Columns = Mapping[str, str | None]


def folded(name: object) -> str:
    return " ".join(str(name).split()).lower()


def check_columns(columns: Columns | None) -> Columns:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns = {shown(columns)}: must map roles to names of columns")
    for role in columns or {}:
        if role not in ROLES:
            raise InputError(f"columns: unknown role {shown(role)}; {suggestion(role, ROLES)}")
    return columns or {}


def assign(headers: Sequence[str], columns: Columns) -> dict[str, str]:
    """The column of each role: as given, or else the one that has the role's name."""
    given = {role: _find(name, headers) for role, name in columns.items() if name is not None}
    for name in given.values():
        sharing = {role for role in given if given[role] == name}
        if len(sharing) > 1 and sharing not in ({"id", "cluster"}, {"event", "death"}):
            raise InputError(f"columns: {name!r} cannot be {' and '.join(sorted(sharing))} at once")
    free = [name for name in headers if name not in given.values()]
    named = {folded(name) for name in free}.intersection(ROLES).difference(columns)
    named -= _displaced(set(given), named)
    roles = {role: _find(role, free) for role in ROLES if role in named} | given
    if "start" in roles and "stop" not in roles and "time" in roles:
        roles["stop"] = roles.pop("time")
    _check_form(set(roles), headers)
    return roles


def _find(name: str, headers: Sequence[str]) -> str:
    if name in headers:
        return name
    alike = [header for header in headers if folded(header) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{' and '.join(map(repr, alike))} could each be the column {name!r}")
    if not alike:
        raise InputError(f"there is no column {shown(name)}; {suggestion(name, headers)}")
    return alike[0]


def _displaced(given: set[str], named: set[str]) -> set[str]:
    """The roles whose namesakes are ordinary columns, because another form is in use."""
    displaced: set[str] = set()
    if given & {"lower", "upper"}:
        displaced |= {"time", "stop", *OUTCOMES}
    elif (given | named) & {"time", "stop"}:
        displaced |= {"lower", "upper"}
    if "time" in given:
        displaced |= {"start", "stop"}
    elif "stop" in given or {"start", "stop"} <= given | named:
        displaced.add("time")
    elif "time" in named:
        displaced.add("stop")
    if "status" in given:
        displaced |= {"event", "death"}
    if given & {"event", "death"}:
        displaced.add("status")
    if given & {"count", "cost"}:
        displaced |= {"count", "cost"}
    return displaced


def _check_form(roles: set[str], headers: Sequence[str]) -> None:
    advice = f"Say which column has which role with `columns`. The columns: {', '.join(headers)}"
    times = roles.intersection(TIMES)
    interval = times - {"start"} == {"lower", "upper"}
    if not interval and times not in ({"time"}, {"start", "stop"}):
        raise InputError(
            "the data need a time column, or start and stop, or lower and upper; "
            f"found {' and '.join(sorted(times)) or 'none'}. {advice}"
        )
    if not interval and not roles & {*OUTCOMES, "count", "cost", "cause"}:
        raise InputError(f"the data need a status, event, death, count or cost column. {advice}")
    rivals = [("status", "event"), ("status", "death"), ("count", "cost")]
    for one, other in rivals + [("upper", role) for role in (*OUTCOMES, "death_after")]:
        if {one, other} <= roles:
            raise InputError(f"{one} and {other} cannot both be used. {advice}")

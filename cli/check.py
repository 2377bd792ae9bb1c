"""recurra check"""

from typing import Annotated

from cyclopts import Parameter

from .data import DataFile, Formula, Reading, command_line, in_options
from .options import SEED, Jobs, Json, Report, Seed
from .terminal import say


def check(
    data: DataFile,
    /,
    *,
    formula: Formula = None,
    require: Annotated[
        str | None,
        Parameter(
            help="Checks that must not reject, such as frailty-law,count-sufficiency, or 'all'."
        ),
    ] = None,
    reading: Reading | None = None,
    seed: Seed = SEED,
    jobs: Jobs = 1,
    report: Report = None,
    json: Json = None,
) -> int:
    """Test which models suit event data.

    A rejected assumption is a finding about the data, so the exit status stays 0 unless --require
    names it. It is 1 if no check could be made. No check draws random numbers.
    """
    from .. import reports, verify
    from ..model.errors import InputError, shown, suggestion
    from ..verify.assumptions.suite import ASSUMPTIONS
    from .outputs import check_outputs
    from .results import write_reports

    reading = reading or Reading()
    check_outputs([report, json], [data])
    known = list(ASSUMPTIONS)
    required = [] if require is None else [name.strip() for name in require.split(",")]
    for name in set(required) - {*known, "all"}:
        raise InputError(f"--require: there is no check {shown(name)}; {suggestion(name, known)}")
    found = verify.check(reading.table(data, formula), formula, charts=bool(report or json))
    say(in_options(repr(found)))
    if json:
        reports.write_json(found, json, "check")
        say(f"Wrote {json}")
    if report:
        command = command_line("check", data, {"formula": formula, **reading.options})
        write_reports(reports.check_document(found, command), [report], jobs)
        say(f"Wrote {report}")
    unmet = [
        f"{one.id} {'was rejected' if one.rejected else 'could not be checked'}"
        for one in found.checks
        if (one.rejected and "all" in required)
        or (one.id in required and (one.rejected or one.p_value is None))
    ]
    for line in unmet:
        say(f"Failed: {line}", "bold red")
    return 0 if not unmet and any(one.p_value is not None for one in found.checks) else 1

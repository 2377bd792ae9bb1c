"""recurra check"""

from .data import DataFile, Formula, Reading, command_line, in_options
from .options import SEED, Jobs, Json, Report, Seed
from .terminal import progress_display, say


def check(
    data: DataFile,
    /,
    *,
    formula: Formula = None,
    reading: Reading | None = None,
    seed: Seed = SEED,
    jobs: Jobs = 1,
    report: Report = None,
    json: Json = None,
) -> int:
    """Test which models suit event data.

    A rejected assumption is a finding about the data, so the exit status stays 0. It is 1 if no
    check could be made. No check draws random numbers.
    """
    from .. import reports, verify
    from .outputs import check_outputs

    reading = reading or Reading()
    check_outputs([report, json], [data])
    found = verify.check(reading.table(data, formula), formula, charts=bool(report or json))
    say(in_options(repr(found)))
    if json:
        reports.write_json(found, json, "check")
        say(f"Wrote {json}")
    if report:
        command = command_line("check", data, {"formula": formula, **reading.options})
        with progress_display() as progress:
            reports.write_pdf(reports.check_document(found, command), report, jobs, progress)
        say(f"Wrote {report}")
    return 0 if any(one.p_value is not None for one in found.checks) else 1

"""The commands, and the exit status of each way in which one can end."""

import io
import sys

from cyclopts import App, CycloptsError, Parameter

from ..reports.versions import version
from .calibrate import calibrate
from .check import check
from .data import in_options
from .derive import derive
from .fit import fit
from .simulate import simulate
from .study import study
from .terminal import complain, errors, output
from .verify import verify

COMMANDS = (verify, simulate, derive, calibrate, fit, check, study)
BAD_INPUT = 2


def run(arguments: list[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _app()(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        command = " ".join(["recurra", *(error.command_chain or ())])
        complain(f"{error}\nSee '{command} --help'.")
        return BAD_INPUT
    except ValueError as error:
        from ..model import InputError

        if not isinstance(error, InputError):
            raise
        complain(in_options(str(error)))
        return BAD_INPUT
    except MemoryError:
        complain("out of memory: use fewer subjects, draws or workers")
        return BAD_INPUT


def _app() -> App:
    app = App(
        name="recurra",
        help="A workbench for recurrent events that end in death.",
        help_format="plaintext",
        version=version,
        console=output,
        error_console=errors,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, command in enumerate(COMMANDS):
        app.command(command, sort_key=position)
    return app

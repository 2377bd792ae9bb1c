"""Writing to the terminal, where nothing is markup and a reader may leave at any time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.text import Text

from ..reports.text import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Carry on unheard, so that `| head` costs neither the files nor the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


output = _Console(markup=False, emoji=False, highlight=False)
errors = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def say(content: str, style: str = "") -> None:
    """Print without wrapping, so that a command or a formula can be copied."""
    output.print(text(content, style), soft_wrap=True)


def complain(message: str) -> None:
    errors.print(Text.assemble(("Error: ", "bold red"), text(message)), soft_wrap=True)


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal, and a line for each in a log."""
    from rich import progress

    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    ]
    live = errors.is_interactive
    bars = progress.Progress(*columns, console=errors, transient=True, refresh_per_second=4)
    stages: dict[str, progress.TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if not (stage and total):
            return
        if stage not in stages:
            stages[stage] = bars.add_task(printable(stage[:1].upper() + stage[1:]))
            if not live:
                errors.print(text(f"{bars.tasks[-1].description}: {total:,} to do"), soft_wrap=True)
        bars.update(stages[stage], completed=done, total=total)

    with bars if live else nullcontext():
        yield show

"""The command line and the pytest plugin. Every pytest run imports this file, so it stays empty
of imports; commands import the numerical libraries only once they run."""


def main(arguments: list[str] | None = None) -> int:
    """Run the command line and return its exit status.

    Without `arguments` they are the process's own, which is then taken to end with the command.
    """
    import gc

    from .interrupts import interruptible

    def command() -> int:
        from .app import run

        return run(arguments)

    if arguments is not None:
        return interruptible(command)
    # Imports make a million objects that live to the end. Searching them for cycles as they come,
    # and again at exit, takes a quarter of a short command's time.
    gc.set_threshold(100_000)
    try:
        return interruptible(command, last=True)
    finally:
        gc.freeze()


__all__ = ["main"]

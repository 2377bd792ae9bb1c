"""The command line and the pytest plugin. Every pytest run imports this file, so it stays empty
of imports; commands import the numerical libraries only once they run."""


def main(arguments: list[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    from .app import run

    return run(arguments)


__all__ = ["main"]

"""What every command shares: threads, warnings, and one message and exit code for each failure."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import click

from fastlogit.cli.flags import in_flags
from fastlogit.errors import ConvergenceError, FastlogitError, FastlogitWarning, SeparationError

BAD_INPUT, NO_ESTIMATE, DRIFT = 2, 3, 4


class Command(click.Command):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params.append(
            click.Option(["--threads"], type=click.IntRange(1, 1024), metavar="N", help="Default: all CPUs.")
        )

    def invoke(self, context: click.Context) -> None:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="once", category=FastlogitWarning))
            warnings.showwarning = lambda message, *_, **__: self._say(f"Warning: {message}")
            if threading.current_thread() is threading.main_thread():
                # Unwinding removes a half-written output, which the default action would leave behind.
                previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, signal.SIGTERM, previous)
            try:
                if threads := context.params.pop("threads"):
                    stack.enter_context(_using_threads(threads))
                super().invoke(context)
            except KeyboardInterrupt:
                context.exit(128 + signal.SIGINT)
            except BrokenPipeError:
                raise  # click ends quietly
            except (FastlogitError, OSError) as error:
                self._say(f"Error: {_describe(error)}")
                context.exit(
                    NO_ESTIMATE if isinstance(error, SeparationError | ConvergenceError) else BAD_INPUT
                )

    def _say(self, message: str) -> None:
        click.echo(in_flags(message, self), err=True)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


@contextmanager
def _using_threads(count: int) -> Iterator[None]:
    from fastlogit.kernels.runtime import threads

    with ExitStack() as restore:
        restore.callback(threads.set_threads, None)
        threads.set_threads(count)
        if find_spec("pyarrow"):
            import pyarrow

            restore.callback(pyarrow.set_cpu_count, pyarrow.cpu_count())
            pyarrow.set_cpu_count(count)
        yield


def on_terminal() -> bool:
    """Whether to show progress bars."""
    return sys.stderr.isatty()

"""Telling the user why the first call is slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


def on_first_compile(notify: Callable[[], object]) -> AbstractContextManager[Any]:
    """Within the block, call `notify` when a kernel that is not in the cache first starts to compile."""
    waiting = [notify]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            while waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())

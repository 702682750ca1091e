"""Telling the user why the first call is slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

from fastlogit.kernels.runtime import hooks


def on_first_compile(notify: Callable[[], object]) -> AbstractContextManager[None]:
    """Within the block, call `notify` when a kernel that is not in the cache first starts to compile."""
    return hooks.on_compile(cache(notify))

"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    shown: bool, title: str, unit: str, total: int | None = None
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar by so many units."""
    if not shown:
        yield lambda count: None
        return
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor is a thread that would outlive the bar

    with Bar(desc=title, total=total, unit=f" {unit}", unit_scale=unit == "rows") as bar:
        yield bar.update

"""The command line as a process of its own."""

import gc
import sys

from fastlogit.cli import main


class _WithoutPandas:
    """pyarrow imports pandas wherever it can, which takes a quarter of a short job's time."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas" and "formulaic" not in sys.modules:  # only the parser of formulas needs it
            raise ModuleNotFoundError("The fastlogit command runs without pandas.", name=name)


def run() -> None:
    # Importing Numba makes many objects and no garbage. Searching them, then and at exit, slows a short job.
    gc.set_threshold(200_000)
    sys.meta_path.insert(0, _WithoutPandas())
    try:
        main(prog_name="fastlogit")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

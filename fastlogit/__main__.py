"""The command line as a process of its own."""

import gc

from fastlogit.cli import main


def run() -> None:
    # Importing Numba makes many objects and no garbage. Searching them, then and at exit, slows a short job.
    gc.set_threshold(200_000)
    try:
        main(prog_name="fastlogit")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

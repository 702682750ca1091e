import pytest

import fastlogit as fl


@pytest.fixture(autouse=True)
def default_threads():
    """A test that sets the number of threads does not affect the next."""
    yield
    fl.set_threads(None)

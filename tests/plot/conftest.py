import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes outside pyplot, which are rendered after the test."""
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()

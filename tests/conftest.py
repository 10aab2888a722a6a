import numpy as np
import pytest
from helpers import growth_cases
from hypothesis import settings

import napari_droptrack as dt
from napari_droptrack.cli import main
from napari_droptrack.simulate import mixers, movies

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process for their fixtures, and the GUI's for the keyboard."""
    for item in items:
        group = "gui" if item.path.parent.name == "gui" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
    # The longest group starts first, so that both processes end at about the same time.
    # The installed copies come last, since they use the loops that the other tests have compiled.
    items.sort(key=lambda item: (item.path.parent.name != "gui", "installation" in item.path.stem))


@pytest.fixture
def brief_training(monkeypatch):
    """For tests that do not ask how accurate the default model's networks are."""
    for module in ("deviation", "blend"):
        monkeypatch.setattr(f"napari_droptrack.forecast.models.{module}.ITERATIONS", 20)


@pytest.fixture(scope="session")
def train_movie():
    """Discs of radius 20, 80 px apart, at 12 px per frame."""
    movie = movies.film(movies.train(frames=24, variation=0))
    movie.flags.writeable = False
    return movie


@pytest.fixture(scope="session")
def train_result(train_movie):
    return dt.analyze(train_movie)


@pytest.fixture(scope="session")
def mixer_cases():
    return [
        dt.Case(c.name, c.table, c.volumes)
        for c in mixers.simulate_campaign("stirred", 11, steps=50)
    ]


@pytest.fixture(scope="session")
def mixer_model(mixer_cases):
    return dt.train_forecaster(mixer_cases[:9])


@pytest.fixture(scope="session")
def growth_model():
    return dt.train_forecaster(growth_cases(20))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def droptrack(capsys):
    """Run the command, and return its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run

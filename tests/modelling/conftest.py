import pytest

from aerotrait.modelling.search import fitting


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Starting workers takes longer than these small fits."""
    monkeypatch.setenv("AEROTRAIT_CORES", "1")


@pytest.fixture
def fits(monkeypatch):
    """Every fit made during the test, as its estimator's name and its training data."""
    made, fit = [], fitting._TrainingSet._fit

    def recorded(self, estimator, X, y):
        made.append((type(estimator).__name__, X.tobytes() + y.tobytes()))
        return fit(self, estimator, X, y)

    monkeypatch.setattr(fitting._TrainingSet, "_fit", recorded)
    return made

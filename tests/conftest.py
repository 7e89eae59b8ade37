import os

import pytest
from hypothesis import settings

from benchmarks.synthetic import make_synthetic_jets
from weakjets.training.devices import limit_threads

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
if "PYTEST_XDIST_WORKER" in os.environ:
    limit_threads(1)


@pytest.fixture(scope="session")
def mixtures():
    return [make_synthetic_jets(1500, 0.85, seed=1), make_synthetic_jets(1500, 0.15, seed=2)]


@pytest.fixture(scope="session")
def labelled():
    return make_synthetic_jets(1500, 0.5, seed=3)

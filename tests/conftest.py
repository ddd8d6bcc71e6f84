from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import FACTOR_MODELS, MODELS, quick
from surprise.model_selection import train_test_split

from surprise_mf import make_ratings
from surprise_mf.kernels import numeric
from surprise_mf.kernels.cpu import instruction_sets
from surprise_mf.models import base
from surprise_mf.training.sequence.trending import in_order_of_time


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with the real rating files")


@pytest.fixture(scope="session")
def data_folder(request):
    return request.config.getoption("--data") or pytest.skip("needs --data=FOLDER")


@pytest.fixture(params=instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("SURPRISE_MF_ISA", request.param)
    numeric.cache_clear()
    assert request.param in numeric("float32").__name__
    yield request.param
    numeric.cache_clear()


@pytest.fixture
def data():
    return make_ratings(120, 90, 3000)


@pytest.fixture
def split(data):
    return train_test_split(data, random_state=0)


def pytest_generate_tests(metafunc):
    """A test that takes `kind` or `model` runs on every model, or on every one with factors."""
    marks = metafunc.definition.iter_markers("parametrize")
    if "kind" in metafunc.fixturenames and not any("kind" in mark.args[0] for mark in marks):
        kinds = FACTOR_MODELS if metafunc.definition.get_closest_marker("factors") else MODELS
        if metafunc.definition.get_closest_marker("order_blind"):
            kinds = [kind for kind in kinds if not kind.needs_order]
        metafunc.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


@pytest.fixture
def model(kind, split):
    return quick(kind).fit(split[0])


@pytest.fixture(autouse=True)
def rows_in_order(request, monkeypatch):
    """In the tests that all models share, data without times counts as in order of its rows."""

    def in_order(data, name):
        if data.table.times is None:
            data = data.with_table(replace(data.table, times=np.arange(data.n_ratings, dtype="u4")))
        return in_order_of_time(data, name)

    if "kind" in request.fixturenames:
        monkeypatch.setattr(base, "in_order_of_time", in_order)

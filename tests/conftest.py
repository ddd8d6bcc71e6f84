from pathlib import Path

import pytest
from helpers import MODELS, quick
from surprise.model_selection import train_test_split

from surprise_mf import make_ratings
from surprise_mf.kernels import numeric
from surprise_mf.kernels.cpu import instruction_sets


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


@pytest.fixture(params=MODELS, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture
def model(kind, split):
    return quick(kind).fit(split[0])

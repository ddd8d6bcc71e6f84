"""Equal parameters give equal models."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from helpers import quick, trainset_of
from numpy.testing import assert_allclose, assert_array_equal

import surprise_mf
from surprise_mf import ALS, IALS, MF, SVD, NeighborIALS, RankALS, TimeSVDpp

pytestmark = pytest.mark.filterwarnings("ignore:The trainset has no timestamps")


@pytest.fixture(params=[1, 25], ids=["stars", "percent"])
def trainset(request, data):
    rows = [(u, i, request.param * r) for u, i, r, _ in data.raw_ratings]
    return trainset_of(rows + rows[:200], (request.param, 5 * request.param))


def test_typing_the_defaults_changes_nothing(kind, trainset):
    model = kind(random_state=0)
    typed = {each.name: getattr(model, each.name) for each in dataclasses.fields(kind)}
    typed = {name: value if name == "dtype" else eval(repr(value)) for name, value in typed.items()}
    assert_array_equal(kind(**typed).fit(trainset).pu, model.fit(trainset).pu)


def test_typing_any_chosen_value_changes_nothing(kind, trainset):
    model = quick(kind).fit(trainset)
    # The fitted mix differs with the length of a history, so no one number stands for it.
    for name in model.chosen.keys() & kind.__dataclass_fields__.keys() - {"mix"}:
        typed = quick(kind, **{name: model.chosen[name]}).fit(trainset)
        assert_allclose(typed.pu, model.pu, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "given", "following"),
    [
        (MF, {"lr_all": 1e-4}, {"lr_pu", "lr_qi"}),
        (MF, {"init_mean": 0.2}, set()),
        (SVD, {"reg_bu": 0.5}, set()),
        (TimeSVDpp, {"reg_all": 0.5}, {"reg_pu", "reg_qi"}),
        (ALS, {"reg_row": 1}, set()),
        (IALS, {"reg_row": 1}, {"blend"}),
        (RankALS, {"reg_row": 1}, {"blend"}),
        (NeighborIALS, {"mix": 2}, {"blend"}),
    ],
)
def test_a_number_changes_no_other_setting(kind, given, following, trainset):
    plain, changed = (quick(kind, **each).fit(trainset).chosen for each in ({}, given))
    differing = {name for name in plain.keys() & changed.keys() if plain[name] != changed[name]}
    assert differing - given.keys() == following
    assert differing


def test_epsilon_is_used_or_refused(trainset):
    small, large = (quick(IALS, epsilon=epsilon).fit(trainset).qi for epsilon in (0.01, 100))
    assert not np.allclose(small, large)
    with pytest.raises(ValueError, match="epsilon has no effect"):
        IALS(confidence="linear", epsilon=1)


def test_repr_shows_only_what_differs(kind):
    assert repr(kind()) == repr(kind(verbose=False, dtype="f4")) == f"{kind.__name__}()"
    text = repr(kind(random_state=3, dtype=np.float64))
    assert text.count("=") == 2
    assert repr(eval(text, vars(surprise_mf))) == text


def test_repr_names_a_table_without_printing_it():
    assert (
        repr(ALS(5, item_features=pd.DataFrame({"a": [1]})))
        == "ALS(item_features=..., n_factors=5)"
    )

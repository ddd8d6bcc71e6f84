"""Settings, attributes and subclasses, as Surprise's manual uses them."""

import dataclasses
import inspect

import numpy as np
import pytest
import surprise
from helpers import EXPORTS, estimates, quick
from numpy.testing import assert_allclose, assert_array_equal
from surprise import AlgoBase

from surprise_mf import ALS, MF, SVD, SVDpp, load, make_ratings


@pytest.mark.parametrize("kind", [MF, SVD, SVDpp])
def test_a_changed_setting_takes_effect(kind, split, tmp_path):
    wanted = quick(kind, reg_all=0.3, lr_all=0.01).fit(split[0]).qi
    quick(kind).fit(split[0]).save(tmp_path / "model")
    changed = [quick(kind), load(tmp_path / "model")]
    for model in changed:
        model.reg_all, model.lr_all = 0.3, 0.01
    for model in *changed, dataclasses.replace(quick(kind), reg_all=0.3, lr_all=0.01):
        assert_array_equal(model.fit(split[0]).qi, wanted)


def test_a_terms_own_setting_outlasts_a_change_to_all(split):
    model = quick(SVD, reg_bu=0.02)
    model.reg_all = 0.5
    for each in model, dataclasses.replace(model, n_factors=3):
        chosen = each.fit(split[0]).chosen
        assert (chosen["reg_bu"], chosen["reg_bi"], chosen["reg_pu"]) == (0.02, 0.5, 0.5)


@pytest.mark.parametrize(("kind", "name"), [(ALS, "lr_all"), (MF, "reg_pu"), (SVD, "reg")])
def test_a_setting_that_a_model_lacks_is_refused(kind, name, split):
    model = kind()
    setattr(model, name, 0.1)
    with pytest.raises(ValueError, match=f"no parameter {name}"):
        model.fit(split[0])


def test_a_subclass_with_its_own_fit_and_estimate(kind, split):
    class Baseline(kind):
        def fit(self, trainset):
            AlgoBase.fit(self, trainset)
            self.bu, self.bi = self.compute_baselines()
            return self

        estimate = surprise.BaselineOnly.estimate

    wanted = estimates(surprise.BaselineOnly(verbose=False).fit(split[0]), split[1])
    after_a_usual_fit = kind.fit(quick(Baseline), make_ratings(30, 20).build_full_trainset())
    for model in Baseline(), after_a_usual_fit:
        assert_array_equal(estimates(model.fit(split[0]), split[1]), wanted)


def test_compute_baselines_leaves_the_model_whole(split):
    class WithBaselines(SVD):
        def fit(self, trainset):
            AlgoBase.fit(self, trainset)
            self.baselines = self.compute_baselines()
            return super().fit(trainset)

    plain, model = quick(SVD).fit(split[0]), quick(WithBaselines).fit(split[0]).fit(split[0])
    assert_allclose(model.baselines[0], surprise.BaselineOnly(verbose=False).fit(split[0]).bu)
    assert_array_equal(model.compute_baselines()[0], plain.bu)
    assert model.test(split[1]) == plain.test(split[1])


def test_an_overridden_sgd_is_refused(split):
    class OwnLoop(SVD):
        def sgd(self, trainset):
            pass

    with pytest.raises(TypeError, match="sgd"):
        OwnLoop().fit(split[0])


def test_editing_an_array_takes_effect_after_a_fold_in(split):
    model = quick(SVD).fit(split[0])
    for uid in "new", 3, "newer":
        model.fold_in(uid, [(4, 5)])
        before = model.predict(uid, 4, clip=False).est
        model.bu[model.trainset.to_inner_uid(uid)] += 1
        assert model.predict(uid, 4, clip=False).est == pytest.approx(before + 1)


def test_folding_into_assigned_factors_of_another_length_works_or_raises(model):
    model.pu, model.qi = np.ones((len(model.pu), 40)), np.ones((len(model.qi), 40))
    try:
        model.fold_in("new", [(4, 5)])
    except ValueError:
        assert model.trainset.n_users == len(model.pu) == 120
    else:
        assert model.pu.shape == (121, 40)


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)
def test_help_names_every_parameter_and_its_example_runs(export, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(export)
    assert [name for name in inspect.signature(export).parameters if name not in text] == []
    example = [line.strip()[4:] for line in text.splitlines() if line.strip().startswith(">>>")]
    assert example
    exec("\n".join(example), {})

"""Saved models."""

import gzip
import io
import json
import os
import pickle
import re
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick, trainset_of

from surprise_mf import SVD, BayesianSVD, SVDpp, TimeSVDpp, load
from surprise_mf.io.archive import write_archive

FIXTURES = Path(__file__).parent.parent / "fixtures"
LISTS = json.loads((FIXTURES / "lists.json").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.smf"


def assert_same_answers(model, loaded, testset):
    assert type(loaded) is type(model)
    assert loaded.test(testset) == model.test(testset)
    assert loaded.recommend_all().equals(model.recommend_all())
    assert loaded.recommend("nobody") == model.recommend("nobody")
    assert loaded.explain(3, 4) == model.explain(3, 4)
    assert loaded.similar_users(3) == model.similar_users(3)


def test_round_trip(model, split, path):
    testset = [*split[1], ("new", "fresh", 3), ("newer", 4, 3)]
    for uid in "new", "newer":
        model.save(path)
        loaded = load(path)
        assert_same_answers(model, loaded, testset)
        for each in model, loaded:
            each.fold_in(uid, [(4, 5), (9, 1)])
            each.fold_in(3, [(9, 2)])
            each.fold_in_item("fresh", [(3, 4), (uid, 2)])
        assert_same_answers(model, loaded, testset)
    assert loaded.fit(split[0]).test(testset) == model.fit(split[0]).test(testset)
    assert os.listdir(path.parent) == [path.name]


def test_feedback_is_saved(split, path):
    views = pd.DataFrame([(u, f"page {u % 7}") for u in range(100, -1, -1)])
    model = quick(SVDpp, feedback={"views": views}).fit(split[0])
    model.save(path)
    loaded = load(path)
    for change in (lambda m: m.fold_in(3, [(9, 2)])), (lambda m: m.fit(split[0])):
        change(model), change(loaded)
        assert_same_answers(model, loaded, split[1])


def test_id_types_are_kept(path):
    ids = [7, "7", "007", 2.5, ("a", (1, 2)), 10**30, "é\ud800", np.int64(3)]
    ids += [uuid.UUID(int=5), b"\xff7", (b"a", uuid.UUID(int=6))]
    quick(SVD).fit(trainset_of([(raw, raw, 3) for raw in ids])).save(path)
    found = [load(path).trainset.to_raw_iid(i) for i in range(len(ids))]
    assert found == ids
    assert list(map(type, found)) == [
        int,
        str,
        str,
        float,
        tuple,
        int,
        str,
        int,
        uuid.UUID,
        bytes,
        tuple,
    ]


def test_a_failed_save_leaves_the_old_file(split, path, monkeypatch):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="frozenset"):
        quick(SVD).fit(trainset_of([(frozenset(), 1, 3)])).save(path)

    def interrupted(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quick(SVD).fit(split[0]).save(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", [path.name])


def test_a_subclass_with_its_own_estimate_is_refused(split, path):
    class Constant(SVD):
        def estimate(self, u, i):
            return 3

    with pytest.raises(TypeError, match="own code"):
        quick(Constant).fit(split[0]).save(path)


def test_foreign_and_truncated_files(split, path):
    model = quick(SVD).fit(split[0])
    model.save(path)
    whole = path.read_bytes()
    for content in b"", b"user,item\n", pickle.dumps(model), whole[:100], whole[:-1]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a surprise_mf model file"):
            load(path)


def test_every_flipped_bit_is_refused(path):
    quick(SVD, n_factors=1).fit(trainset_of([(1, 1, 3), (2, 1, 4)])).save(path)
    whole = path.read_bytes()
    for place, bit in enumerate(np.random.default_rng(0).integers(8, size=len(whole)).tolist()):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            load(path)


def test_damage_to_an_arrays_description_is_refused_in_format_1(path):
    whole = (FIXTURES / "format1-SVD.smf").read_bytes()
    headers = [found.start() for found in re.finditer(b"'descr'", whole)]
    for place in [start + offset for start in headers for offset in range(-5, 60, 2)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            load(path)


@pytest.mark.parametrize("kind", [TimeSVDpp, BayesianSVD])
def test_a_loaded_model_keeps_its_times(kind, split, path):
    model = quick(kind).fit(split[0])
    model.save(path)
    loaded = load(path)
    assert loaded.trainset.timestamps.tolist() == split[0].timestamps.tolist()
    assert loaded.fit(loaded.trainset).test(split[1]) == model.test(split[1])


def test_a_setting_changed_after_fitting_does_not_change_the_saved_scores(split, path):
    model = quick(SVD).fit(split[0])
    model.n_factors, model.biased = 3, False
    model.save(path)
    assert load(path).test(split[1]) == model.test(split[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs files without a name")
def test_a_killed_save_leaves_nothing_behind(tmp_path):
    script = """if True:
        import os, signal, surprise_mf
        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGTERM)
        surprise_mf.SVD(2, 1).fit(surprise_mf.make_ratings(9, 9).build_full_trainset()).save("m")
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -15
    assert os.listdir(tmp_path) == []


def rewrite(path, arrays):
    with path.open("w+b") as file:
        write_archive(file, arrays)


@pytest.mark.factors
def test_inconsistent_files(model, path):
    model.save(path)
    arrays = dict(np.load(path))
    rewrite(path, arrays)
    assert load(path).recommend(3) == model.recommend(3)
    faults = [{"table0_columns": arrays["table0_columns"] + shift} for shift in (1, -1)]
    faults += [{"table0_starts": arrays["table0_starts"][::-1]}, {"qi": arrays["qi"] * np.nan}]
    faults += [{name: arrays[name][:-1]} for name in ("pu", "qi", "bu", "bi", "table0_values")]
    faults += [{name: array.astype(complex)} for name, array in arrays.items()]
    for fault in faults:
        rewrite(path, arrays | fault)
        with pytest.raises(ValueError, match="damaged"):
            load(path)


def test_a_newer_format_says_to_upgrade(split, path):
    quick(SVD).fit(split[0]).save(path)
    rewrite(path, {"header": np.frombuffer(b'{"surprise_mf": 99}', np.uint8)})
    with pytest.raises(ValueError, match="newer format 99.*Upgrade"):
        load(path)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*.smf")), ids=lambda file: file.stem)
def test_every_format_still_opens(file):
    """Each file was saved from generated data when its format was new. Never write them again."""
    version, name = file.stem.split("-")
    recorded, model = json.loads((FIXTURES / f"{version}.json").read_text())[name], load(file)
    time = 1_600_000_000 if model.fitted.scorer.timed else None
    assert model.predict(3, 4, timestamp=time).est == pytest.approx(recorded["est"], abs=1e-5)
    assert [iid for iid, _ in model.recommend(3, 3)] == recorded["top"]
    model.fold_in("new", [(4, 5), (2, 1)])
    assert model.explain("new", 5).score == pytest.approx(recorded["folded"], abs=1e-4)
    if "described" in recorded:
        model.fold_in_item("fresh", features={"tags": ["a"], "maker": "m2"})
        assert model.predict(3, "fresh").est == pytest.approx(recorded["described"], abs=1e-4)


@pytest.mark.parametrize("name", sorted(LISTS))
def test_older_list_models_give_the_lists_that_they_gave(name):
    """The answers were recorded with release 0.4.0, before popularity became part of a blend."""
    model = load(FIXTURES / f"{name}.smf")
    found = {
        "unknown user": model.recommend("nobody", 3),
        "one item": model.recommend_from([4], 3),
        "five items": model.recommend_from([(1, 5), (2, 1), 4, 7, 9], 3),
        "similar": model.similar_items(4, 3),
    }
    for call, pairs in LISTS[name].items():
        assert [iid for iid, _ in found[call]] == [iid for iid, _ in pairs]
        assert dict(found[call]) == pytest.approx(dict(pairs), abs=1e-5)


@pytest.mark.filterwarnings("ignore:This fit has no")
@pytest.mark.parametrize("file", sorted(FIXTURES.glob("format[12]*.smf")), ids=lambda f: f.stem)
def test_an_older_model_can_be_saved_again_and_continued(file, path):
    model = load(file)
    model.save(path)
    assert load(path).recommend(3) == model.recommend(3)
    assert len(model.fit(model.trainset, start_from=load(path)).recommend(3, 3)) == 3


def test_file_objects_are_saved_to_and_loaded_from(split, path):
    model = quick(SVD).fit(split[0])
    with gzip.open(path, "wb") as file:  # which can neither seek nor read
        model.save(file)
    with gzip.open(path) as file:
        assert_same_answers(model, load(file), split[1])
        assert not file.closed
    with pytest.raises(TypeError, match="binary mode"):
        model.save(io.StringIO())


@pytest.mark.parametrize("raw", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, (1, None)])
def test_missing_ids_are_refused(raw, split):
    model = quick(SVD).fit(split[0])
    for call in model.fold_in, model.fold_in_item:
        with pytest.raises(ValueError, match="is missing"):
            call(raw, [(3, 4)])
    with pytest.raises(ValueError, match="user id .* is missing"):
        model.fit(trainset_of([(1, 1, 3), (raw, 1, 4)]))


def test_what_would_not_load_is_not_saved(split, path):
    path.write_bytes(b"old")
    model = quick(SVD).fit(split[0])
    model.trainset.rating_scale = 5, 1
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(path)
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(sys.platform == "win32", reason="needs owners and groups")
def test_saving_keeps_the_owner_and_syncs_the_folder(split, path, monkeypatch):
    path.write_bytes(b"old")
    others = (1234, 5678) if os.geteuid() == 0 else (-1, os.getgroups()[-1])
    os.chown(path, *others), os.chmod(path, 0o640)
    before, synced = path.stat(), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    quick(SVD).fit(split[0]).save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (
        before.st_uid,
        before.st_gid,
        before.st_mode,
    )
    assert synced == [after.st_ino, path.parent.stat().st_ino]

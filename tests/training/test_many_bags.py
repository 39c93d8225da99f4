"""`auto` where bags are many. The thresholds are lowered, so that the data can be small."""

import numpy as np
import pandas
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import milcli
from milcli.evaluation.seen_bags import seen_bags
from milcli.methods import training_data
from milcli.model import known_bags
from milcli.preprocessing import preprocessor
from milcli.training import folds
from tests.helpers import bags_of, changed, named, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(training_data, "MANY_BAGS", 500)
    monkeypatch.setattr("milcli.training.train.ENOUGH_BAGS", 200)


def outcomes(model):
    return {each["method"]: each["outcome"] for each in model.model_.record.members}


def purchases(count, seed, shops):
    """A basket is positive if it has an item from one shop in ten."""
    shop = np.random.default_rng(seed).integers(shops, size=(count, 4))
    labels = (shop % 10 == 0).any(axis=1).astype(int)
    rows = {"bag": np.arange(count).repeat(4), "label": labels.repeat(4), "shop": [f"s{each}" for each in shop.ravel()]}
    return pandas.DataFrame(rows | {"price": np.random.default_rng(seed).random(4 * count)}), labels


def test_members_that_add_nothing_get_only_a_sample():
    random = np.random.default_rng(0)
    values = random.random((1000, 3, 4))
    y = ((values[..., 0] > 0.6) & (values[..., 1] < 0.5)).any(axis=1) ^ (random.random(1000) < 0.1)
    model = milcli.Auto().fit(list(values), y)
    assert outcomes(model) == {"boosting": "blended"} | dict.fromkeys(["linear", "smile"], "adds nothing on a sample")


def test_a_member_that_sees_what_trees_cannot_joins_them():
    values = np.random.default_rng(0).normal(size=(1200, 2, 30))
    y = values.sum(axis=(1, 2))
    model = milcli.Auto(task="regression").fit(list(values[:1000]), y[:1000])
    assert outcomes(model)["linear"] == "blended"
    assert r2_score(y[1000:], model.predict(list(values[1000:]))) > 0.95


def test_a_category_of_many_values_stays_sparse_and_is_learned(monkeypatch):
    (table, _), (new, labels) = purchases(3000, 0, 600), purchases(300, 1, 600)
    spelled_out, linear = milcli.read_bags(new).instances.matrix(), milcli.Linear().fit(milcli.read_bags(table[:1200]))
    scores = linear.decision_function(milcli.read_bags(new))
    monkeypatch.setattr(preprocessor, "HELD_VALUES", 1000)
    bags, new = milcli.read_bags(table), milcli.read_bags(new)
    assert new.instances.sparse and (new.instances.matrix().toarray() == spelled_out).all()
    assert linear.decision_function(new) == pytest.approx(scores, abs=1e-9)
    assert roc_auc_score(labels, milcli.Boosting().fit(bags).decision_function(new)) > 0.97


def test_a_compact_record_still_knows_its_bags(monkeypatch, tmp_path):
    monkeypatch.setattr(known_bags, "MOST_SKETCHED", 10)
    bags = toy(40)
    milcli.Linear().fit(bags).save(tmp_path / "model")
    model = milcli.load_model(tmp_path / "model").model_
    assert not model.known_bags.sketches.size and len(model.known_bags.anchors) == 40
    assert seen_bags(model, named(bags[:9], "other")).copies.all()
    assert seen_bags(model, bags_of([np.vstack([bag, np.ones(4)]) for bag in bags])).seen.all()
    assert not seen_bags(model, changed(toy(40, seed=1), np.abs)).seen.any()


def test_units_that_are_dealt_out_make_even_folds(monkeypatch):
    monkeypatch.setattr(folds, "PLACED_ONE_BY_ONE", 20)
    random = np.random.default_rng(0)
    units, y = np.unique(random.integers(600, size=1000), return_inverse=True)[1], random.random(1000) < 0.1
    fold_of = folds.assign_folds(np.column_stack([~y, y]), units, 5, random)
    assert len(set(zip(units, fold_of, strict=True))) == units.max() + 1
    assert np.ptp(np.bincount(fold_of)) <= 10 and np.ptp(np.bincount(fold_of[y])) <= 3


def test_the_order_of_the_file_does_not_matter():
    table, _ = purchases(600, 0, 20)
    new = milcli.read_bags(table[:80])
    one, other = (
        milcli.Boosting().fit(milcli.read_bags(each)) for each in (table, table.sample(frac=1, random_state=0))
    )
    assert one.decision_function(new) == pytest.approx(other.decision_function(new))

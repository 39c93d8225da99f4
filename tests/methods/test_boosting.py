import json

import numpy as np
import pandas
import pytest
import xgboost
from scipy import sparse, special
from sklearn.metrics import roc_auc_score

import milcli
from milcli.methods.boosting.rounds import Fold, as_arrays
from milcli.model.boosted import POOLS, pooled
from milcli.targets import Regression, TwoClasses
from milcli.targets.classes import ManyClasses
from milcli.targets.survival import Survival
from tests.helpers import changed, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_arrays_score_as_xgboost_does(outputs):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(600, 3)).round(1), random.integers(40, size=(600, 2))]).astype(np.float32)
    y = np.sin(x @ random.normal(size=(5, outputs)))
    form = {"feature_types": list("qqqcc"), "enable_categorical": True}
    settings = {"max_leaves": 16, "max_depth": 0, "grow_policy": "lossguide", "base_score": 0, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(x[:400], y[:400], **form), 7)
    grown = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    theirs = booster.predict(xgboost.DMatrix(x, **form), strict_shape=True)
    assert as_arrays(grown, np.ones((7, outputs)), 3).total(x) == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("pool", POOLS)
def test_a_pool_and_its_derivative(pool):
    scores, offsets, sizes = np.random.default_rng(0).normal(size=(7, 1)), np.array([0, 1, 4, 7]), np.array([1, 3, 3])
    oracle = {"max": special.logsumexp, "sum": lambda z: z.sum() / np.sqrt(len(z)), "mean": np.mean}[pool]
    found, slopes = pooled(pool, scores, offsets, sizes)
    assert found[:, 0] == pytest.approx([oracle(each) for each in np.split(scores, offsets[1:-1])])
    moved = [pooled(pool, scores + 1e-6 * each[:, None], offsets, sizes)[0].sum() for each in np.eye(7)]
    assert slopes[:, 0] == pytest.approx((np.array(moved) - found.sum()) / 1e-6, abs=1e-4)


@pytest.mark.parametrize(
    ("target", "y"),
    [
        (TwoClasses(("a", "b")), np.arange(12) % 2),
        (ManyClasses(("a", "b", "c")), np.arange(12) % 3),
        (Regression(()), np.arange(12.0)),
        (Survival(()), np.column_stack([np.arange(12.0), np.arange(12) % 3 > 0])),
    ],
)
def test_the_curvature_is_on_average_the_diagonal_of_the_hessian(target, y):
    random, weights = np.random.default_rng(0), np.ones(12)
    logits, fold = random.normal(size=(12, target.outputs)), Fold.of(target, y, weights, weights > 0)

    def loss(step):
        return target.loss(fold.unit * (logits + step.reshape(logits.shape)), y, weights).each.sum()

    exact = [(loss(step) - 2 * loss(0 * step) + loss(-step)) / 1e-6 for step in 1e-3 * np.eye(logits.size)]
    mean = np.mean([fold.derivatives(logits, random)[1] for _ in range(400)], axis=0)
    assert mean.ravel() == pytest.approx(exact, rel=0.15, abs=1e-3)


def baskets(count, seed, shops=12):
    """A basket is positive if it has a dear item from one of the even shops, which no summary shows."""
    random = np.random.default_rng(seed)
    shop, price = random.integers(shops, size=4 * count), random.random(4 * count)
    witness = (shop % 2 == 0) & (price > 0.7)
    labels = witness.reshape(-1, 4).any(axis=1).astype(int)
    rows = {"bag": np.arange(count).repeat(4), "label": labels.repeat(4), "shop": [f"s{each}" for each in shop]}
    return milcli.read_bags(pandas.DataFrame(rows | {"price": price})), labels, witness.reshape(-1, 4)


def test_it_finds_a_pair_of_values_within_a_row_and_is_saved(tmp_path):
    (bags, *_), (new, labels, witnesses) = baskets(400, 0), baskets(200, 1)
    fitted = milcli.Boosting().fit(bags)
    fitted.save(tmp_path / "model")
    model = milcli.load_model(tmp_path / "model")
    assert (model.decision_function(new) == fitted.decision_function(new)).all()
    assert roc_auc_score(labels, model.decision_function(new)) > 0.97
    keys = np.argmax(model.instance_scores(new), axis=1)
    assert witnesses[np.arange(200), keys][labels == 1].mean() > 0.95
    assert {each.pool for each in model.model_.scorers[0].boosters} == {"max"}


def test_a_covariate_and_a_feature_are_learned_together():
    random = np.random.default_rng(0)
    sides, covariates = random.choice([-1, 1], (2, 300, 1))
    bags, y = [side + random.normal(size=(3, 2)) / 4 for side in sides], ((sides > 0) & (covariates > 0))[:, 0]
    model = milcli.Boosting().fit(bags[:200], y[:200], covariates=covariates[:200])
    assert (model.predict(bags[200:], covariates=covariates[200:]) == y[200:]).mean() > 0.95


def test_sparse_bags_give_the_model_of_their_dense_copy():
    bags = changed(toy(60), lambda values: values * (abs(values) > 1))
    dense, thin = (
        milcli.Boosting().fit(each).decision_function(each) for each in (bags, changed(bags, sparse.csr_array))
    )
    assert thin == pytest.approx(dense, abs=1e-5)

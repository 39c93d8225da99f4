"""The estimators inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

import milcli
from milcli.api import estimator as estimator_module
from tests.helpers import toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

BAGS, NEW = toy(30, gap=5), toy(40, seed=1, gap=5)
Y = BAGS.labels.astype(int)
NAMES = ["a", "b", "c", "d"]


@pytest.mark.parametrize("name", ["SMILE", "MKMISVM", "MISVMBag", "SetKernel", "Trees", "Attention", "Auto"])
def test_before_fit(name):
    estimator = getattr(milcli, name)(seed=3)
    assert is_classifier(estimator) and not hasattr(estimator, "classes_")
    assert repr(clone(estimator)) == f"{name}(seed=3)"
    for use in (check_is_fitted, lambda each: each.predict(NEW), lambda each: each.save("model")):
        with pytest.raises(NotFittedError):
            use(estimator)


@pytest.mark.parametrize("form", [list, lambda bags: bags])
def test_cross_validation_and_pipelines(form):
    pipeline = make_pipeline(FunctionTransformer(), milcli.SMILE())
    assert cross_val_score(pipeline, form(BAGS), Y, cv=2, scoring="roc_auc", error_score="raise").mean() > 0.85


def test_grid_search_and_a_positive_label_that_sorts_first():
    labels = np.where(Y, "active", "inactive")
    search = GridSearchCV(milcli.SMILE(positive_label="active"), {"C": [1, 8]}, cv=2, scoring="roc_auc")
    best = search.fit(list(BAGS), labels).best_estimator_
    assert search.best_score_ > 0.9 and best.classes_.tolist() == ["active", "inactive"]
    assert (best.classes_[best.predict_proba(BAGS).argmax(axis=1)] == best.predict(BAGS)).all()


def test_cross_val_predict_says_what_to_pass_for_a_positive_label():
    with pytest.raises(milcli.InputError, match="Pass y == 'active' as y"):
        estimator, y = milcli.SMILE(positive_label="active"), np.where(Y, "active", "inactive")
        cross_val_predict(estimator, list(BAGS), y, cv=2, method="predict_proba")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_columns_of_frames_match_by_name(frame):
    def frames(bags, names):
        return [frame({name: bag[:, NAMES.index(name)] for name in names}) for bag in bags]

    fitted = milcli.SetKernel().fit(frames(BAGS, NAMES), Y)
    assert fitted.feature_names_in_.tolist() == NAMES and fitted.n_features_in_ == 4
    assert fitted.decision_function(frames(NEW, NAMES[::-1])) == pytest.approx(fitted.decision_function(list(NEW)))
    with pytest.raises(milcli.InputError, match="'d'"):
        fitted.predict(frames(NEW, NAMES[:3]))
    assert not hasattr(fitted.fit(list(BAGS), Y), "feature_names_in_")


def test_probabilities_exist_only_with_calibration():
    plain = milcli.SetKernel(calibrate=False)
    assert hasattr(milcli.SetKernel(), "predict_proba") and not hasattr(plain, "predict_proba")
    assert not hasattr(clone(plain).fit(BAGS), "predict_proba")
    wrapped = CalibratedClassifierCV(plain, cv=2).fit(list(BAGS), Y)
    assert roc_auc_score(NEW.labels, wrapped.predict_proba(list(NEW))[:, 1]) > 0.9


def test_groups_and_weights_are_routed_to_fit(monkeypatch):
    train, seen = estimator_module.train, []

    def spy(method, data, target, **more):
        seen.append((data.bags.groups.astype(int), more["weights"]))
        return train(method, data, target, **more)

    monkeypatch.setattr(estimator_module, "train", spy)
    groups = np.arange(30) // 3
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = milcli.SetKernel().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"groups": groups, "sample_weight": 1.0 + groups}
        cross_validate(estimator, list(BAGS), Y, cv=GroupKFold(2), params=params, error_score="raise")
    assert len(seen) == 2 and all(len(own) == 15 and (weights == 1 + own).all() for own, weights in seen)


def test_weights_count_and_a_weight_of_0_leaves_a_bag_out():
    bags = toy(60, gap=1.5)
    y, kept = bags.labels.astype(int), np.arange(60) < 40
    plain, heavy = (milcli.SetKernel().fit(bags, y, sample_weight=each) for each in (None, 1 + 9 * y))
    assert heavy.predict_proba(NEW)[:, 1].mean() > plain.predict_proba(NEW)[:, 1].mean() + 0.1
    masked = milcli.SetKernel().fit(bags, y, sample_weight=kept).decision_function(NEW)
    assert masked == pytest.approx(milcli.SetKernel().fit(bags[kept]).decision_function(NEW))


@pytest.mark.parametrize("weights", [[1, 2], [-1] * 30, [0] * 30, [np.nan] * 30, ["heavy"] * 30])
def test_bad_weights_are_named(weights):
    with pytest.raises(milcli.InputError, match="sample_weight"):
        milcli.SetKernel().fit(BAGS, sample_weight=weights)


def test_a_regressor(tmp_path):
    bags, estimator = list(toy(120)), milcli.SetKernel(task="regression")
    y = np.array([bag[:, 0].mean() for bag in bags]) + np.random.default_rng(0).normal(0, 0.1, 120)
    assert is_regressor(estimator) and not hasattr(estimator, "predict_proba")
    assert cross_val_score(estimator, bags, y, cv=2, error_score="raise").mean() > 0.6
    estimator.fit(bags[:60], y[:60]).save(tmp_path / "model")
    loaded = milcli.load_model(tmp_path / "model")
    low, high = loaded.predict_interval(bags[60:]).T
    assert is_regressor(loaded) and ((low < y[60:]) & (y[60:] < high)).mean() > 0.75
    assert loaded.score(bags[60:], y[60:]) == pytest.approx(r2_score(y[60:], estimator.predict(bags[60:])))


def test_several_labels_as_indicators_or_as_sets():
    bags = list(toy(60))
    y = np.array([bag[:, :2].mean(axis=0) > 0 for bag in bags]).astype(int)
    estimator = milcli.SetKernel(task="multi-label")
    assert roc_auc_score(y, cross_val_predict(estimator, bags, y, cv=2, method="predict_proba")) > 0.8
    assert cross_val_score(estimator, bags, y, cv=2, scoring="roc_auc", error_score="raise").mean() > 0.8
    predicted = estimator.fit(bags, y).predict(bags)
    assert predicted.shape == y.shape and estimator.score(bags, y) == (predicted == y).all(axis=1).mean()
    assert estimator.instance_scores(bags)[0].shape == (len(bags[0]), 2)
    sets = [{name for name, has in zip("ab", row, strict=True) if has} for row in y]
    assert estimator.fit(bags, sets).predict(bags).tolist() == [
        ";".join(np.array(["a", "b"])[row > 0]) for row in predicted
    ]


def test_the_columns_of_a_frame_of_labels_name_them_and_match_by_name():
    bags = list(toy(40))
    y = pd.DataFrame([bag[:, :2].mean(axis=0) > 0 for bag in bags], columns=["wren", "jay"])
    fitted = milcli.SetKernel(task="multi-label").fit(bags, y)
    assert fitted.classes_.tolist() == ["wren", "jay"]
    assert fitted.score(bags, y) == fitted.score(bags, y[["jay", "wren"]]) == fitted.score(bags, y.to_numpy()) > 0.7


@pytest.mark.parametrize("y", [Y, Y + 0.5, np.zeros((30, 2)), [None] * 30])
def test_labels_that_are_not_several_are_refused(y):
    with pytest.raises(milcli.InputError):
        milcli.SetKernel(task="multi-label").fit(BAGS, y)


def test_an_unknown_option_is_named():
    with pytest.raises(milcli.InputError, match="no option 'gama'"):
        milcli.SMILE().set_params(gama=1)


def test_an_unknown_label_counts_for_nothing():
    y = np.column_stack([Y, 1 - Y]).astype(float)
    y[np.flatnonzero(Y)[::2], 0] = np.nan
    record = milcli.Linear(task="multi-label").fit(BAGS, y).model_.record
    assert record.training.classes == {"0": 7, "1": 15} and record.out_of_fold["auc"] > 0.8

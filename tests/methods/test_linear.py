import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler, normalize

import milcli
from milcli.methods.linear import ridge
from milcli.targets import TASKS
from tests.helpers import toy


def summaries(bags):
    return np.array([np.hstack([bag.mean(0), bag.min(0), bag.max(0), bag.std(0), np.log(len(bag))]) for bag in bags])


@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_logistic_regression_on_the_summaries(classes):
    bags, new = toy(60, classes, gap=2), toy(20, classes, seed=1)
    weights, scaler = np.linspace(0.5, 2, 60), StandardScaler().fit(summaries(bags))
    theirs = LogisticRegression(C=10 / 17, tol=1e-8).fit(scaler.transform(summaries(bags)), bags.labels, weights)
    ours = milcli.Linear(calibrate=False).fit(bags, sample_weight=weights).decision_function(new)
    assert ours == pytest.approx(theirs.decision_function(scaler.transform(summaries(new))), abs=0.02)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_for_numbers_it_is_ridge_regression(unit):
    bags = toy(60)
    y, terms = unit * np.array([50 + bag.max() for bag in bags]), StandardScaler().fit_transform(summaries(bags))
    ours = milcli.Linear(task="regression", calibrate=False).fit(bags, y).predict(bags)
    assert ours == pytest.approx(Ridge(4 * 17 / 10).fit(terms, y).predict(terms), abs=5e-3 * unit)


def test_for_survival_it_is_coxs_model():
    cox = pytest.importorskip("sksurv.linear_model")
    random = np.random.default_rng(0)
    terms = random.standard_normal((200, 3))
    times, events = np.ceil(10 * random.exponential(np.exp(-terms @ [1, -0.5, 0]))), random.random(200) < 0.7
    ours, _ = ridge(TASKS["survival"](()), terms, np.column_stack([times, events]), np.ones(200), 1e4)
    theirs = cox.CoxPHSurvivalAnalysis().fit(terms, np.rec.fromarrays([events, times]))
    assert ours[:, 0] == pytest.approx(theirs.coef_, abs=2e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_words_keep_their_own_unit(form):
    random = np.random.default_rng(0)
    words = normalize((random.random((80, 400)) < 0.03) * random.random((80, 400)))
    y = (words[:, :50].sum(axis=1) > 0.3).astype(int)
    bags = [form(row[None]) for row in words]
    theirs = LogisticRegression(C=10, tol=1e-8).fit(words, y).decision_function(words)
    assert milcli.Linear(calibrate=False).fit(bags, y).decision_function(bags) == pytest.approx(theirs, abs=5e-3)


@pytest.mark.parametrize("kind", [milcli.Linear, milcli.InstanceTrees])
def test_the_key_instance_is_the_witness(kind):
    new = toy(seed=1, gap=5)
    scores = kind().fit(toy(80, gap=5)).instance_scores(new)
    witnesses = np.split(new.instance_labels == "1", new.offsets[1:-1])
    assert np.mean([truth[each.argmax()] for each, truth in zip(scores, witnesses, strict=True) if truth.any()]) >= 0.9

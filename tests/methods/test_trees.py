import numpy as np
import pytest
from scipy import sparse, special
from sklearn.ensemble import ExtraTreesRegressor

import milcli
from milcli.io import bags_of
from milcli.model.summaries import summarise
from tests.helpers import toy


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_summaries_are_numpys(form):
    bags = toy()
    expected = [
        np.hstack(
            [
                bag.mean(0),
                bag.min(0),
                bag.max(0),
                bag.std(0),
                bag.sum(0),
                *np.quantile(bag, [0.25, 0.5, 0.75], 0),
                len(bag),
            ]
        )
        for bag in bags
    ]
    assert summarise(bags_of([*map(form, bags)])) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_arrays_score_as_the_forest_that_scikit_learn_grew(task, monkeypatch):
    grown, fit = [], ExtraTreesRegressor.fit
    monkeypatch.setattr(ExtraTreesRegressor, "fit", lambda *given: grown.append(fit(*given)))
    bags, new = toy(gap=2), toy(30, seed=1)
    y = bags.labels.astype(int) if task == "classification" else np.array([bag.max() for bag in bags])
    (forest,) = milcli.Trees(task=task, calibrate=False).fit(bags, y).model_.scorers
    theirs = grown[0].predict(summarise(new.mapped(forest.scaling).loaded()))
    if task == "classification":
        theirs = special.logit((theirs + forest.doubt) / (1 + 2 * forest.doubt))
    assert forest.score(new)[0][:, 0] == pytest.approx(theirs * (y.std() if task == "regression" else 1), abs=1e-5)


def test_it_learns_from_the_size_of_a_bag():
    random = np.random.default_rng(0)
    bags = [random.standard_normal((size, 2)) for size in [5, 8] * 40]
    y = np.arange(80) % 2
    assert milcli.Trees(calibrate=False).fit(bags[:50], y[:50]).score(bags[50:], y[50:]) > 0.9

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.tree import ExtraTreeRegressor

import milcli
from milcli.model.summaries import summarise
from tests.helpers import bags_of, toy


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


@pytest.fixture
def grown(monkeypatch):
    """Each of scikit-learn's trees, with the weights of the rows that it grew on."""
    trees, fit = [], ExtraTreeRegressor.fit

    def spy(tree, values, y, weights, **options):
        trees.append((tree, weights))
        return fit(tree, values, y, weights, **options)

    monkeypatch.setattr(ExtraTreeRegressor, "fit", spy)
    return trees


def as_scores(means, trees, y):
    return (
        means * y.std()
        if trees.smoothing is None
        else special.logit((means + trees.smoothing) / (1 + 2 * trees.smoothing))
    )


def labels_for(task, bags):
    return bags.labels.astype(int) if task == "classification" else np.array([bag.max() for bag in bags])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_arrays_score_as_the_forest_that_scikit_learn_grew(task, grown):
    bags, new = toy(gap=2), toy(30, seed=1)
    (forest,) = milcli.Trees(task=task).fit(bags, y := labels_for(task, bags)).model_.scorers
    summaries = summarise(new.mapped(forest.scaling).loaded())
    theirs = np.mean([tree.predict(summaries) for tree, _ in grown], axis=0)
    assert forest.score(new)[0][:, 0] == pytest.approx(as_scores(theirs, forest.trees, y), abs=1e-5)


@pytest.mark.parametrize(("task", "power"), [("classification", 3), ("regression", 1)])
def test_a_bag_pools_what_scikit_learns_trees_say_of_its_instances(task, power, grown):
    bags, new = toy(gap=2), toy(30, seed=1)
    (forest,) = milcli.InstanceTrees(task=task).fit(bags, y := labels_for(task, bags)).model_.scorers
    theirs = [np.mean([tree.predict(forest.scaling(bag)) for tree, _ in grown], axis=0) for bag in new]
    pooled = np.array([np.mean(each**power) ** (1 / power) for each in theirs])
    of_bags, of_instances = forest.score(new)
    assert of_bags[:, 0] == pytest.approx(as_scores(pooled, forest.trees, y), abs=1e-5)
    assert of_instances[:, 0] == pytest.approx(as_scores(np.concatenate(theirs), forest.trees, y), abs=1e-5)


@pytest.mark.filterwarnings("ignore::milcli.MilWarning")
@pytest.mark.parametrize("kind", [milcli.Trees, milcli.InstanceTrees])
def test_out_of_bag_a_forest_cannot_know_a_bag_by_its_group(kind):
    random = np.random.default_rng(0)
    places, y = 10 * random.standard_normal((60, 8)), np.arange(60) % 2
    bags = [place + random.standard_normal((3, 8)) for place in places.repeat(3, axis=0)]
    model = kind().fit(bags, y.repeat(3), groups=np.arange(60).repeat(3)).model_
    assert model.record.out_of_fold["auc"] < 0.75


def test_it_learns_from_the_size_of_a_bag():
    random = np.random.default_rng(0)
    bags = [random.standard_normal((size, 2)) for size in [5, 8] * 40]
    y = np.arange(80) % 2
    assert milcli.Trees(calibrate=False).fit(bags[:50], y[:50]).score(bags[50:], y[50:]) > 0.9

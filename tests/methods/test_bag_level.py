from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC, SVR

import milcli
from milcli.data import arrays
from tests.helpers import bags_of, toy

PLAIN = {"scale": "none", "calibrate": False, "gamma": 0.2, "C": 3}
WEIGHTINGS = {
    "uniform": lambda kernel: np.ones(len(kernel)),
    "density": lambda kernel: 1 / kernel.sum(axis=1),
    "migraph": lambda kernel: 1 / (kernel >= kernel.mean()).sum(axis=1),
}


def rbf_kernel(a, b=None, *, gamma):
    return np.exp(-gamma * cdist(a, a if b is None else b, "sqeuclidean"))


@pytest.fixture(params=[1 << 19, 300], ids=["whole", "bags split over blocks"], autouse=True)
def block_size(request, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_CELLS", request.param)


@pytest.mark.parametrize("path", ["exact", "low-rank"])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_set_kernel_matches_libsvm_on_the_written_out_kernel(weighting, path):
    bags, new = toy(gap=2), toy(12, seed=1)

    def product(a, b):
        weights = [WEIGHTINGS[weighting](rbf_kernel(bag, gamma=0.2)) for bag in (a, b)]
        return weights[0] @ rbf_kernel(a, b, gamma=0.2) @ weights[1]

    lengths = np.sqrt([product(bag, bag) for bag in [*bags, *new]])
    kernel = np.array([[product(a, b) for b in bags] for a in [*bags, *new]]) / lengths[:, None] / lengths[:40]
    svc = SVC(C=3 / (1 - kernel[:40].mean()), kernel="precomputed", tol=1e-6).fit(kernel[:40], bags.labels)
    ours = milcli.SetKernel(weighting=weighting, path=path, **PLAIN).fit(bags)
    assert ours.decision_function(new) == pytest.approx(svc.decision_function(kernel[40:]), abs=0.03)


def test_the_embedding_matches_libsvm_on_the_written_out_features():
    bags, new = toy(gap=2), toy(12, seed=1)
    features = np.array([rbf_kernel(bag, bags.instances.matrix(), gamma=0.2).max(axis=0) for bag in [*bags, *new]])
    svc = SVC(C=3 / features[:40].var(axis=0).sum(), kernel="linear", tol=1e-6).fit(features[:40], bags.labels)
    ours = milcli.Embedding(**PLAIN).fit(bags)
    assert ours.decision_function(new) == pytest.approx(svc.decision_function(features[40:]), abs=0.01)


def test_a_huge_bag_is_weighed_against_a_sample_of_itself():
    (scorer,) = milcli.SetKernel(**PLAIN).fit(toy()).model_.scorers
    bag = bags_of([np.random.default_rng(0).standard_normal((400, 4))])
    exact, sampled = (each.score(bag)[0].item() for each in (scorer, replace(scorer, anchors=200)))
    assert 0 < abs(sampled - exact) < 0.1 * abs(exact)


def written_out_set_kernel(bags, others):
    def product(a, b):
        return rbf_kernel(a, b, gamma=0.2).mean()

    return np.array([[product(a, b) / np.sqrt(product(a, a) * product(b, b)) for b in others] for a in bags])


def test_at_a_reduced_rank_it_matches_libsvm_on_the_nystrom_kernel():
    bags, new = toy(gap=2), toy(12, seed=1)
    ours = milcli.SetKernel(weighting="uniform", rank=12, **PLAIN).fit(bags)
    landmarks = ours.model_.scorers[0].points
    assert len(landmarks) == 12 < len(bags.instances) / 10
    whitening = np.linalg.inv(np.linalg.cholesky(rbf_kernel(landmarks, gamma=0.2))).T
    means = [
        rbf_kernel(bag, landmarks, gamma=0.2).mean(axis=0) / rbf_kernel(bag, gamma=0.2).mean() ** 0.5
        for bag in [*bags, *new]
    ]
    features = np.array(means) @ whitening
    svc = SVC(C=3 / features[:40].var(axis=0).sum(), kernel="linear", tol=1e-6).fit(features[:40], bags.labels)
    exact = milcli.SetKernel(weighting="uniform", **PLAIN).fit(bags).decision_function(new)
    assert ours.decision_function(new) == pytest.approx(svc.decision_function(features[40:]), abs=0.01)
    assert np.abs(ours.decision_function(new) - exact).max() > 0.2


def test_regression_matches_scikit_learns_svr():
    bags, new = toy(gap=2), toy(12, seed=1)
    y = np.array([100 + 7 * bag[:, 1].max() for bag in bags])
    kernel = written_out_set_kernel(bags, bags)
    svr = SVR(C=3 * y.std() / (1 - kernel.mean()), epsilon=0.1 * y.std(), kernel="precomputed", tol=1e-7).fit(kernel, y)
    ours = milcli.SetKernel(task="regression", weighting="uniform", **PLAIN).fit(bags, y)
    assert ours.predict(new) == pytest.approx(svr.predict(written_out_set_kernel(new, bags)), abs=0.01 * y.std())


@pytest.mark.parametrize("kind", [milcli.SetKernel, milcli.Embedding])
def test_each_label_gets_the_machine_that_it_would_get_alone(kind):
    bags = toy(gap=2)
    y = np.array([bag.max(axis=0)[:3] > 1 for bag in bags])
    together = kind(task="multi-label", **PLAIN).fit(bags, y).decision_function(bags)
    alone = np.column_stack([kind(**PLAIN).fit(bags, column).decision_function(bags) for column in y.T])
    assert together == pytest.approx(alone, abs=0.01)


@pytest.mark.parametrize("kind", [milcli.SetKernel, milcli.Trees])
def test_the_order_of_a_large_bags_categories_does_not_matter(kind):
    random, y = np.random.default_rng(0), np.arange(12) % 2
    bags = [np.eye(6)[np.sort(random.choice(6, 1100, p=np.roll([0.3, *[0.14] * 5], label)))] for label in y]
    model = kind().fit(bags, y)
    assert model.decision_function([*map(random.permutation, bags)]) == pytest.approx(model.decision_function(bags))

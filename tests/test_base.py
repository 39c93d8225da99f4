"""Kernels, scaling, digests and the drift check."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import milcli
from milcli.data.fingerprint import bag_digests, data_digest
from milcli.data.labels import positive_of
from milcli.data.statistics import Statistics
from milcli.model.kernels import Kernel, KernelMap
from milcli.model.reference import Reference
from milcli.preprocessing.cleaning import Cleaning
from milcli.preprocessing.scaling import Scaling
from tests.helpers import bags_of, changed, labelled, toy

RANDOM = np.random.default_rng(0)
A, B = RANDOM.standard_normal((7, 4)), RANDOM.standard_normal((5, 4)) * [1, 1, 0, 1]


@pytest.mark.parametrize("rows", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("points", [np.asarray, sparse.csr_array])
def test_a_sum_of_kernels_matches_scikit_learn(rows, points):
    kernels = [Kernel("rbf", 0.3, weight=0.5), Kernel("poly", 0.2, 3, weight=2), Kernel("linear", 1, columns=(0, 2))]
    expected = 0.5 * pairwise.rbf_kernel(A, B, 0.3) + 2 * pairwise.polynomial_kernel(A, B, 3, 0.2)
    assert KernelMap(kernels, points(B))(rows(A)) == pytest.approx(expected + A[:, [0, 2]] @ B[:, [0, 2]].T)


def test_a_huge_offset_does_not_cancel_the_distances():
    assert KernelMap([Kernel("rbf", 0.3)], B + 1e9)(A + 1e9) == pytest.approx(pairwise.rbf_kernel(A, B, 0.3), abs=1e-5)


@pytest.mark.parametrize(("kind", "oracle"), [("range", MinMaxScaler), ("standard", StandardScaler)])
def test_scaling_matches_scikit_learn(kind, oracle):
    assert Scaling.learn(kind, Statistics.of(A))(B) == pytest.approx(oracle().fit(A).transform(B))


def test_only_sparse_counts_in_one_unit_are_left_unscaled():
    counts = np.random.default_rng(0).poisson(0.05, (300, 100)).astype(float)
    assert Statistics.of(counts).look_like_counts and Statistics.of(sparse.csr_array(counts)).look_like_counts
    assert not Statistics.of(np.column_stack([counts, np.linspace(100, 500, 300)])).look_like_counts
    assert not Statistics.of(A).look_like_counts


@pytest.mark.parametrize(
    ("pair", "positive"),
    [("0 1", "1"), ("1. -1.", "1."), ("FALSE True", "True"), ("yes no", "yes"), ("1 2", None), ("cat dog", None)],
)
def test_the_positive_label_is_evident_or_unknown(pair, positive):
    assert positive_of(pair.split()) == positive


def test_digests_follow_the_values_and_not_their_order():
    def digest(bags):
        return data_digest(bags, bag_digests(bags))

    bags = toy()
    turned = labelled(bags_of([bag[::-1] for bag in bags[::-1]]), bags.labels[::-1])
    assert len(set(bag_digests(bags))) == 40
    for same in (turned, changed(bags, sparse.csr_array)):
        assert digest(same) == digest(bags)
    for other in (labelled(bags, bags.labels[::-1]), changed(bags, lambda values: values[:, ::-1])):
        assert digest(other) != digest(bags)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("change", "strangers"),
    [
        (lambda values: values, []),
        (lambda values: values * [1, 1, 1000, 1], [2]),
        (lambda values: values * [0.001, 1, 1, 1], [0]),
        (lambda values: values[:, [3, 1, 2, 0]], [0, 3]),
    ],
)
def test_drift_names_the_features_that_moved(change, strangers, form):
    old, new, offset = toy(60), toy(60, seed=1), np.array([0, 0, 0, 3])
    reference = Reference.of(changed(old, lambda values: form(values + offset)), np.zeros(1), len(old.features))
    new = changed(new, lambda values: form(change(values + offset)))
    assert sorted(reference.far_columns(reference.tally(new))) == strangers


@pytest.mark.parametrize("name", ["musk2", "elephant", "news_hockey", "birds_wiwr"])
def test_real_data_of_the_same_kind_is_no_drift(name, shared_data):
    bags = milcli.read_bags(shared_data / f"{name}.csv.gz")
    order = np.random.default_rng(0).permutation(len(bags))
    reference = Reference.of(bags.take(order[30:]), np.zeros(1), len(bags.features))
    for count in (10, 30):
        assert reference.far_columns(reference.tally(bags.take(order[:count]))).tolist() == []


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gaps_are_filled_with_the_mean_in_which_each_bag_counts_once(form):
    values = np.array([[1.0, np.nan], [3.0, np.nan], [8.0, np.nan], [np.nan, np.nan]])
    bags = bags_of([form(rows) for rows in np.split(values, [2, 3])])
    cleaning = Cleaning.learn(bags, (np.ones(2), np.full(2, 8.0)), impute=True, robust=False)
    filled = cleaning.clean("the data", form(values))
    assert sparse.csr_array(filled).toarray().tolist() == [[1, 0, 1], [3, 0, 1], [8, 0, 1], [5, 0, 1]]

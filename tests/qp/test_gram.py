"""Every form of a kernel matrix against the plain matrix."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from milcli.qp.cache import RowCache
from milcli.qp.dual import Dual, JointDual, RegressionDual
from milcli.qp.gram import ExactGram, FeatureGram, MergedGram

DISTINCT, COUNT = 40, 160
RANDOM = np.random.default_rng(0)
POINTS = RANDOM.standard_normal((DISTINCT, 3))
POINT_OF = RANDOM.integers(0, DISTINCT, COUNT)
KERNEL = rbf_kernel(POINTS, gamma=0.4)
REPEATED = KERNEL[np.ix_(POINT_OF, POINT_OF)]


def exact(kernel, solver="decomposition"):
    return ExactGram(RowCache(lambda rows: kernel[rows], len(kernel), 1e9), solver)


def explicit(kernel):
    root = np.linalg.cholesky(kernel)
    return FeatureGram(root, np.linalg.inv(root).T)


def problem(kind, seed):
    """Copies of a point differ in their labels, groups and targets, and a fifth of them are held out."""
    random = np.random.default_rng(seed)
    signal = POINTS[POINT_OF, 0] + 0.5 * random.standard_normal(COUNT)
    costs = 2.0 * (random.random(COUNT) < 0.8)
    if kind == "shared":
        negative = costs * (signal <= 0.5)
        return Dual(costs * (signal > 0.5), negative, np.where(negative > 0, np.arange(COUNT) % 9, -1))
    if kind == "joint":
        return JointDual.of(costs[:, None] * np.eye(3)[np.digitize(signal, [-0.5, 0.5])])
    if kind == "regression":
        return RegressionDual.of(costs, signal.round(), 0.1)
    weights = np.clip(signal + 0.5, 0, 1)
    return Dual(costs * weights, costs * (1 - weights))


@pytest.mark.parametrize(
    "form", [exact, explicit, lambda kernel: exact(kernel, "osqp")], ids=["exact", "explicit", "whole"]
)
@pytest.mark.parametrize("kind", ["plain", "shared", "joint", "regression"])
def test_merging_equal_points_changes_no_answer(form, kind):
    gram, solution = MergedGram(form(KERNEL), POINT_OF), None
    for seed in (1, 2):  # the second starts warm
        dual = problem(kind, seed)
        solution, expected = gram.solve(dual, solution), exact(REPEATED).solve(dual)
        assert solution.objective == pytest.approx(expected.objective, rel=2e-3)
        assert solution.dual_objective == pytest.approx(expected.dual_objective, rel=2e-3)
        assert (-dual.negative - 1e-12 <= solution.beta).all() and (solution.beta <= dual.positive + 1e-12).all()
        assert (dual.group_sums(-solution.beta[dual.members].ravel()) <= dual.caps + 1e-3).all()
        expansion = KERNEL[POINT_OF] @ gram.coefficients(solution) + solution.bias
        assert expansion == pytest.approx(solution.scores, abs=1e-3)


@pytest.mark.parametrize("form", [exact, explicit])
@pytest.mark.parametrize("merged", [False, True])
def test_products_are_those_of_the_matrix(form, merged):
    gram, matrix = (MergedGram(form(KERNEL), POINT_OF), REPEATED) if merged else (form(KERNEL), KERNEL)
    rows, columns = np.array([5, 3, 30]), np.arange(1, len(matrix), 2)
    weights = np.random.default_rng(0).standard_normal((len(columns), 2))
    assert gram.size == len(matrix)
    expected = pytest.approx(matrix[np.ix_(rows, columns)] @ weights, abs=1e-5)
    assert gram.product(rows, gram.embed(columns, weights)) == expected
    assert gram.between(rows, columns, weights) == expected

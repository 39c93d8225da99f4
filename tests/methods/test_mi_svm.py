from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import milcli
from benchmarks import baselines
from benchmarks.planted import planted
from milcli.methods.svm import alternation
from milcli.methods.svm.mkl import learn_weights
from milcli.methods.svm.mkmi_svm import MkmiSvm
from milcli.model.kernels import Kernel
from milcli.qp.dual import Dual
from tests.helpers import toy
from tests.methods.laid_out import prepared

PLAIN = {"scale": "none", "calibrate": False, "C": 2}


def test_imputed_labels_match_a_plain_loop_over_libsvm():
    bags, new = toy(50), toy(seed=1)
    ours = milcli.MISVMInstance(gamma=0.2, **PLAIN).fit(bags)
    assert len(ours.model_.record.objective) > 2
    svc = baselines.mi_svm_instance(list(bags), bags.labels == "1", 0.2, 2)
    assert ours.decision_function(new) == pytest.approx(baselines.bag_scores(svc, list(new)), abs=0.01)


def test_witnesses_match_a_plain_loop_where_negative_bags_have_no_slack_to_share():
    bags = toy(50, gap=2)
    matrices = [bag if label == "1" else bag[:1] for bag, label in zip(bags, bags.labels, strict=True)]
    ours = milcli.MISVMBag(gamma=0.2, **PLAIN).fit(matrices, bags.labels)
    svc = baselines.mi_svm_bag(matrices, bags.labels == "1", 0.2, 2)
    assert ours.decision_function(matrices) == pytest.approx(baselines.bag_scores(svc, matrices), abs=0.01)


def test_the_objective_is_the_papers_with_one_slack_a_bag():
    bags = toy(50, gap=1.5)
    fitted = milcli.MISVMBag(gamma=0.2, **PLAIN).fit(bags)
    (scorer,) = fitted.model_.scorers
    norm = (scorer.coefficients.T @ rbf_kernel(scorer.points, gamma=0.2) @ scorer.coefficients).item()
    slacks = np.maximum(0, 1 - np.where(bags.labels == "1", 1, -1) * fitted.decision_function(bags))
    assert slacks.sum() > 5
    assert min(fitted.model_.record.objective) == pytest.approx(norm / 2 + 2 * slacks.sum(), rel=1e-3)


def test_rare_witnesses_that_bag_means_hide_are_still_found():
    new = planted(4000, seed=1)
    assert milcli.MISVMBag().fit(planted(2400)).score(new, new.labels) > 0.85


def test_a_cycle_ends_the_run_with_its_best_round():
    objectives = {0: 9.0, 1: 4.0, 2: 6.0}
    guesses = SimpleNamespace(dual=lambda guess: guess.item(), next=lambda scores: (scores[:1] % 2 + 1).astype(int))

    def solve(guess, _):
        return SimpleNamespace(objective=objectives[guess], scores=np.full((1, 1), guess)), ()

    run = alternation._Run(guesses, solve, np.array([0]), None)
    run.finish(SimpleNamespace(offsets=[0, 1], rank=None))
    assert (run.objective, run.best.objective, run.converged) == ([9, 4, 6], 4, True)


def test_a_run_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(alternation, "MAX_ITERATIONS", 2)
    assert milcli.MISVMInstance(calibrate=False).fit(toy()).model_.record.converged is False


@pytest.mark.parametrize(("strategy", "single"), [("bag", milcli.MISVMBag), ("instance", milcli.MISVMInstance)])
def test_mkmi_with_one_kernel_is_andrews_method(strategy, single):
    bags = toy()
    mixed = milcli.MKMISVM(strategy=strategy, bank=["rbf:0.2"], **PLAIN).fit(bags)
    expected = single(gamma=0.2, **PLAIN).fit(bags).decision_function(bags)
    assert mixed.decision_function(bags) == pytest.approx(expected, abs=0.01)


def test_kernel_weights_reach_a_generic_optimisers_optimum():
    _, space, _ = prepared(MkmiSvm(scale="none", strategy="instance"), toy(40))
    points = space.points
    positive = points[:, 0] + np.sin(2 * points[:, 2]) > 0
    bank = tuple(Kernel("rbf", 0.7, columns=(column,)) for column in range(4))
    grams = [rbf_kernel(points[:, [column]], gamma=0.7) for column in range(4)]

    def optimum(weights):
        kernel = np.tensordot(np.abs(weights), grams, 1)
        svc = SVC(C=2, kernel="precomputed", tol=1e-9).fit(kernel, positive)
        beta = svc.dual_coef_[0]
        return np.abs(beta).sum() - beta @ kernel[np.ix_(svc.support_, svc.support_)] @ beta / 2

    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda weights: weights.sum() - 1}}
    best = optimize.minimize(optimum, np.full(4, 0.25), method="SLSQP", options={"eps": 1e-4}, **simplex)
    assert np.sort(best.x)[-2] > 0.2 and best.fun < 0.95 * optimum(np.full(4, 0.25))
    weights, solution = learn_weights(space, bank, Dual(2.0 * positive, 2.0 * ~positive), np.full(4, 0.25), None)
    assert weights == pytest.approx(best.x, abs=0.03)
    assert solution.dual_objective == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("path", ["exact", "low-rank"])
def test_the_group_of_features_that_matters_gets_the_weight(path):
    groups = ["telling=f2", "noise=f3..f4"]
    fitted = milcli.MKMISVM(bank=["rbf:0.5x", "linear", "poly:2"], feature_group=groups, path=path).fit(toy(80))
    weights = dict(zip(fitted.model_.record.kernels, fitted.model_.record.kernel_weights, strict=True))
    assert len(weights) == 9 and sum(weights.values()) == pytest.approx(1)
    assert sum(weight for name, weight in weights.items() if name.endswith("on telling")) > 0.7


def test_kernels_that_share_a_name_lose_no_weight():
    record = milcli.MKMISVM(bank=["rbf:0.2001,0.2002"], **PLAIN).fit(toy()).model_.record
    assert (record.kernels, record.kernel_weights) == (["rbf gamma=0.2"], [pytest.approx(1)])


@pytest.mark.parametrize("kind", [milcli.SMILE, milcli.MISVMBag, milcli.MKMISVM])
def test_rare_positives_do_not_flatten_the_scores(kind):
    bags, new = (planted(3000, seed, bag_size=5, every=15, distance=1.5) for seed in (0, 1))
    assert kind(calibrate=False).fit(bags).decision_function(new).std() > 0.2

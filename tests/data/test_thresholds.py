import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from milcli.targets.thresholds import choose_cut, prevalence_cut


def scored(count, seed):
    positive = np.arange(count) % 10 == 0
    return np.random.default_rng(seed).standard_normal(count) + 2 * positive, positive


@pytest.mark.parametrize(("name", "side"), [("sensitivity", True), ("specificity", False)])
def test_a_wish_holds_on_new_bags_on_average(name, side):
    cuts = [choose_cut(f"{name}=0.95", *scored(400, seed))[0] for seed in range(200)]
    scores, positive = scored(50_000, 999)
    assert np.mean([((scores[positive == side] > cut) == side).mean() for cut in cuts]) == pytest.approx(0.95, abs=0.01)


def test_f1_and_precision_are_the_best_on_scikit_learns_curve():
    scores, positive = scored(500, 0)
    precision, recall, _ = precision_recall_curve(positive, scores)
    flagged = scores > choose_cut("f1", scores, positive)[0]
    f1 = 2 * (flagged & positive).sum() / (flagged.sum() + positive.sum())
    assert f1 == pytest.approx((2 * precision * recall / (precision + recall + 1e-300)).max())
    flagged = scores > choose_cut("precision=0.8", scores, positive)[0]
    assert positive[flagged].mean() >= 0.8
    assert flagged[positive].mean() == recall[precision >= 0.8].max()


def test_a_wish_out_of_reach_gives_the_nearest():
    scores, positive = np.array([4.0, 3, 2, 1]), np.array([False, True, True, False])
    assert choose_cut("precision=0.9", scores, positive) == (1.5, pytest.approx(2 / 3))
    assert choose_cut("sensitivity=0.99", scores, positive)[1] == pytest.approx(2 / 3)


@pytest.mark.parametrize("shift", [-6, -2, 3])
def test_by_default_about_as_many_are_flagged_as_are_positive(shift):
    scores, positive = scored(1000, 0)
    assert 95 <= (scores + shift > prevalence_cut(scores + shift, positive, np.ones(1000))).sum() <= 105


def test_one_half_stays_where_it_flags_the_right_number():
    assert prevalence_cut(np.array([5.0, 4, -0.1, -3]), np.array([True, True, False, False]), np.ones(4)) == 0

import numpy as np
import pytest
from scipy import special

import milcli
from milcli.targets import Regression, TwoClasses
from milcli.training.blending import blend, blend_shares

TWO = TwoClasses(("0", "1"))


def shares_of(target, logits, y):
    return blend_shares(target, np.array(logits)[:, :, None], y, np.ones(len(y)))


def test_on_many_bags_the_shares_are_the_true_ones():
    random = np.random.default_rng(0)
    one, other, noise = 2 * random.standard_normal((3, 20_000))
    y = (random.random(20_000) < special.expit(0.7 * one + 0.3 * other)).astype(int)
    assert shares_of(TWO, [one, other, noise], y) == pytest.approx([0.7, 0.3, 0], abs=0.03)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_number_is_blended_alike_in_any_unit(unit):
    one, other, noise = np.random.default_rng(0).standard_normal((3, 2000))
    y = 50 + 0.6 * one + 0.4 * other + 0.5 * noise
    assert shares_of(Regression(()), [unit * (50 + one), unit * (50 + other)], unit * y) == pytest.approx(
        [0.6, 0.4], abs=0.03
    )


def test_on_few_bags_a_slight_lead_wins_little():
    random, y = np.random.default_rng(0), np.arange(30) % 2
    logits = 2 * y - 1 + random.standard_normal(30)
    assert shares_of(TWO, [logits, logits + 0.2 * random.standard_normal(30)], y) == pytest.approx([0.5, 0.5], abs=0.15)


def members_of(bags, y):
    members = milcli.Auto().fit(bags, y).model_.record.members
    assert sum(each["share"] for each in members) == pytest.approx(1)
    return members


def test_auto_learns_that_only_the_summaries_show_a_bags_size():
    random, y = np.random.default_rng(0), np.arange(60) % 2
    members = members_of([np.tile(random.standard_normal(2), (3 + label, 1)) for label in y], y)
    shares = {each["method"]: each["share"] for each in members}
    assert shares["trees"] + shares["linear"] > 0.9 and not shares["smile"]


def test_on_few_bags_members_that_know_nothing_get_little():
    shares = []
    for seed in range(5):
        random, y = np.random.default_rng(seed), np.arange(100) % 2
        scores = random.standard_normal((6, 100, 1))
        scores[0, :, 0] += y
        folds = [np.arange(100) // 20 == fold for fold in range(5)]
        shares.append(blend(TWO, scores, y, np.ones(100), folds, False, np.ones(6, bool)).shares[0])
    assert np.mean(shares) > 0.7

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import milcli
from milcli.evaluation import cross_validation
from milcli.evaluation.cross_validation import cross_validate, with_noise
from milcli.evaluation.folds import Folds
from milcli.methods import make_methods
from milcli.training import selection
from milcli.training.folds import assign_folds
from milcli.training.training_set import TrainingSet
from tests.helpers import changed, joined, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")


def set_kernel(**options):
    return make_methods(["set-kernel"], options)[0]


def design_of(bags, folds, repeats=1, seed=0):
    method = set_kernel()
    return Folds.of(bags, TrainingSet.of(bags, method)).in_folds(method.target_of(bags), folds, repeats, seed)


def folds_of(design, repeat=0):
    fold_of = np.empty(len(design.bags), int)
    for fold, split in enumerate(design.repeats[repeat]):
        fold_of[split.test] = fold
    return fold_of


def assessed(method, bags, folds, noise=0.0):
    return cross_validate(method, design_of(bags, folds), method.target_of(bags), noise)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(2, 7))
def test_every_class_is_spread_evenly(targets, count):
    fold_of = assign_folds(np.eye(4, dtype=bool)[targets], np.arange(len(targets)), count, np.random.default_rng(0))
    for target in set(targets):
        assert np.ptp(np.bincount(fold_of[np.equal(targets, target)], minlength=count)) <= 1
    assert len(set(fold_of)) == min(count, len(targets))


def test_folds_follow_the_bags_and_the_seed_but_not_their_order():
    bags, order = toy(), np.random.default_rng(0).permutation(40)
    first, second = (folds_of(design_of(bags, 4, 2), repeat) for repeat in (0, 1))
    assert (folds_of(design_of(bags.take(order), 4)) == first[order]).all()
    assert (first != second).any() and (folds_of(design_of(bags, 4, seed=1)) != first).any()


def test_no_group_straddles_an_outer_or_an_inner_split(monkeypatch):
    bags = toy(60).with_columns(group=np.array([f"patient{bag // 4}" for bag in range(60)], object))
    run, inner = selection.run_trials, []

    def spy(problem, work):
        groups = problem.data.bags.groups
        splits = next(iter(work.values()), [])
        inner.extend((set(groups[split]), set(groups[~split])) for split in splits)
        run(problem, work)

    monkeypatch.setattr(selection, "run_trials", spy)
    (repeat,) = assessed(set_kernel(grid=["C=1,8"]), bags, 3).repeats
    assert np.ptp(repeat.folds.reshape(15, 4), axis=1).max() == 0
    assert len(inner) == 3 * 6 and not any(kept & held_out for kept, held_out in inner)


@pytest.mark.parametrize("change", [np.asarray, lambda values: values.round(3)])
def test_a_copy_stays_in_the_fold_of_its_original(change):
    fold_of = folds_of(design_of(joined(toy(), changed(toy(), change)), 5))
    assert (fold_of[:40] == fold_of[40:]).all() and len(set(fold_of)) == 5


def test_a_test_bag_has_no_say_in_the_model_or_the_threshold_that_scores_it(monkeypatch):
    bags, train, seen = toy(), cross_validation.train, []

    def spy(method, part, target, in_a_fold):
        seen.append(part)
        return train(method, part, target=target, in_a_fold=in_a_fold)

    monkeypatch.setattr(cross_validation, "train", spy)
    result = assessed(set_kernel(threshold="f1"), bags, 4, noise=0.2)
    assert (result.y == bags.labels.astype(int)).all() and len(seen) == 4
    for fold, part in enumerate(seen):
        tested = np.flatnonzero(result.repeats[0].folds == fold)
        assert set(part.ids) == set(bags.ids) - set(bags.ids[tested])
        assert (part.bag_table["label"] != bags.labels[part.ids.astype(int)]).sum() == 6
        alone = milcli.SetKernel(threshold="f1").fit(part).decision_function(bags.take(tested))
        assert result.repeats[0].scores.bags[tested, 0] == pytest.approx(alone)


@pytest.mark.parametrize(
    "kind", [milcli.SMILE, milcli.MKMISVM, milcli.MISVMInstance, milcli.SetKernel, milcli.Embedding]
)
def test_an_inner_fold_scores_as_a_model_that_never_saw_it(kind):
    bags, options = toy(gap=2), {"gamma": 0.2, "scale": "none", "calibrate": False}
    (method,) = make_methods([kind.name], options)
    training_set, target, split = TrainingSet.of(bags, method), method.target_of(bags), np.arange(40) % 4 > 0
    learner = method.plan(training_set.data, target).families[0][0].learner
    fit = learner.prepare(training_set.data, target)(target.encode(bags)[training_set.order], 1.0 * split)
    expected = (
        kind(**options)
        .fit(bags.take(training_set.order[split]))
        .decision_function(bags.take(training_set.order[~split]))
    )
    # The bag-level cost is relative to a variance, which is taken over held-out bags too.
    assert fit.held_out[:, 0] == pytest.approx(expected, abs=0.02 if kind.needs_positive_label else 0.1)


def test_noise_flips_the_same_share_of_each_class():
    labels = np.array(["a"] * 30 + ["b"] * 10, object)
    noisy = with_noise(labels, 0.2, np.random.default_rng(0))
    assert [(noisy[labels == each] != each).sum() for each in "ab"] == [6, 2]


def test_too_few_bags_are_refused():
    with pytest.raises(milcli.InputError, match="6 bags cannot fill 10 folds"):
        design_of(toy(6), 10)
    with pytest.raises(milcli.InputError, match="labelled '1' fall in one fold"):
        design_of(toy(12).take(np.array([0, 1, 2, 4, 6])), 2)

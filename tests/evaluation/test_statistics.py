"""Metrics, calibration and tests of significance against scikit-learn and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from milcli.evaluation.bootstrap import intervals
from milcli.evaluation.instance_metrics import instance_metrics
from milcli.evaluation.significance import compare, corrected_t_test, friedman, holm
from milcli.model.scores import Scores
from milcli.targets import Classes, MultiLabel, Regression
from milcli.targets.calibration import fit_sigmoids
from tests.helpers import toy

TWO = Classes.restored(("healthy", "tumour"), ())


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    targets = random.choice(classes, 200, p=special.softmax(np.arange(classes)))
    scores = (np.eye(classes)[targets] + random.standard_normal((200, classes)))[:, 1 if classes == 2 else 0 :]
    scores = scores.round(1) if classes == 2 else scores  # ties
    target, average = Classes.restored(tuple("abcd"[:classes]), ()), "binary" if classes == 2 else "macro"
    predicted, ranked = target.decide(scores), scores[:, 0] if classes == 2 else special.softmax(scores, axis=1)
    negatives = metrics.multilabel_confusion_matrix(targets, predicted)[1 if classes == 2 else 0 :, 0]
    confusion = target.details(scores, scores, {}, targets)["confusion_matrix"]
    assert confusion == metrics.confusion_matrix(targets, predicted).tolist()
    assert target.metrics(scores, scores, targets) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(targets, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(targets, predicted),
            "auc": metrics.roc_auc_score(targets, ranked, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(targets, ranked),
            "f1": metrics.f1_score(targets, predicted, average=average),
            "precision": metrics.precision_score(targets, predicted, average=average),
            "sensitivity": metrics.recall_score(targets, predicted, average=average),
            "specificity": np.mean(negatives[:, 0] / negatives.sum(axis=1)),
        }
    )


def test_the_figures_of_a_regression_match_scikit_learn():
    y, noise = np.random.default_rng(0).standard_normal((2, 50)).round(1)
    assert Regression(()).metrics((y + noise)[:, None], None, y) == pytest.approx(
        {
            "r2": metrics.r2_score(y, y + noise),
            "rmse": metrics.root_mean_squared_error(y, y + noise),
            "mae": metrics.mean_absolute_error(y, y + noise),
            "spearman": stats.spearmanr(y, y + noise).statistic,
        }
    )


def test_the_figures_of_several_labels_match_scikit_learn():
    random = np.random.default_rng(0)
    y = random.random((80, 3)) < [0.1, 0.4, 0.7]
    scores = y - 0.5 + random.standard_normal(y.shape)
    expected = {
        "accuracy": metrics.accuracy_score(y, scores > 0),
        "auc": metrics.roc_auc_score(y, scores),
        "average_precision": metrics.average_precision_score(y, scores),
        "hamming_loss": metrics.hamming_loss(y, scores > 0),
    }
    found = MultiLabel(("a", "b", "c")).metrics(scores, scores, y)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_one_class_has_no_auc():
    assert TWO.metrics(np.ones((3, 1)), None, np.ones(3, int))["auc"] is None


def sample(seed, copies=1):
    """10% positives, whose scores are 1.5 higher. Each bag stands `copies` times in its group."""
    y = (np.arange(300) % 10 == 0).astype(int)
    values = np.repeat(1.5 * y + np.random.default_rng(seed).standard_normal(300), copies)[:, None]
    scores = Scores(TWO, values, None, {}, values, np.arange(len(values) + 1))
    return scores, np.repeat(y, copies), np.repeat(np.arange(300), copies)


def test_the_interval_of_the_auc_covers_the_true_value(monkeypatch):
    monkeypatch.setattr("milcli.evaluation.bootstrap.MOST_DRAWS", 200)
    low, high = np.transpose([intervals([sample(seed)])["auc"] for seed in range(20)])
    true = stats.norm.cdf(1.5 / np.sqrt(2))
    assert ((low < true) & (true < high)).sum() >= 17 and np.mean(high - low) < 0.16


def test_the_bags_of_a_group_do_not_narrow_an_interval():
    assert intervals([sample(0, copies=4)])["auc"] == pytest.approx(intervals([sample(0)])["auc"], abs=0.005)


def test_no_mistakes_in_a_hundred_bags_leave_about_three_in_doubt():
    y = np.arange(100) % 2
    values = (2 * y - 1 + np.linspace(0, 0.5, 100))[:, None]
    found = intervals([(Scores(TWO, values, None, {}, values, np.arange(101)), y, np.arange(100))])
    assert found["accuracy"] == pytest.approx([0.025 ** (1 / 100), 1], abs=0.01)  # Clopper and Pearson's


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("no", "Yes"), ("healthy", "tumour")])
def test_instance_metrics_skip_unknown_labels(no, yes):
    labels = np.array([no, yes, "", yes, no, no, no], object)
    bags = replace(toy(3), offsets=np.array([0, 3, 5, 7]), instance_table={"instance_label": labels})
    instances = np.array([[0.1], [0.9], [0.5], [0.2], [0.3], [0.0], [0.0]])
    scores = Scores(TWO, np.zeros((3, 1)), None, {}, instances, bags.offsets)
    found = instance_metrics(scores, bags, np.array([1, 1, 0]))
    assert found == {"instance_auc": 7 / 8, "key_instance_accuracy": 0.5}


def test_calibration_is_logistic_regression_on_platts_targets():
    random = np.random.default_rng(0)
    targets, weights = (random.random(80) < 0.3).astype(int), random.uniform(0.5, 2, 80)
    scores = 5 + 0.01 * (targets + random.standard_normal(80))[:, None]
    soft = np.where(targets, (targets.sum() + 1) / (targets.sum() + 2), 1 / (80 - targets.sum() + 2))
    plain = 100 * (scores - 5)
    emphasis = 1e6 * np.concatenate([soft * weights, (1 - soft) * weights])  # so heavy that the penalty has no say
    oracle = LogisticRegression(tol=1e-10).fit(np.vstack([plain, plain]), np.repeat([1, 0], 80), emphasis)
    calibration = fit_sigmoids(scores, targets[:, None] == 1, weights[:, None])
    assert calibration(scores)[:, 0] == pytest.approx(oracle.decision_function(plain), abs=1e-3)


def test_calibration_never_turns_the_scores_upside_down():
    assert TWO.calibrate(np.array([[3.0], [2.0], [1.0], [0.0]]), np.array([0, 0, 1, 1]), np.ones(4), False).slope > 0


def test_the_t_test_is_the_paired_one_with_its_variance_widened():
    differences = np.random.default_rng(0).normal(0.02, 0.05, 50)
    t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 50 / 9)
    assert corrected_t_test(differences, 1 / 9) == pytest.approx((t, 2 * stats.t.sf(abs(t), 49)))


@pytest.mark.parametrize("differences", [[0, 0, 0], [0.3 - 0.2, 0.8 - 0.7, 0.1], [0.4]])
def test_equal_differences_have_no_p_value(differences):
    assert corrected_t_test(np.array(differences, float), 0.5) == (None, None)


def test_several_pairs_are_corrected_for_their_number():
    assert holm([0.04, None, 0.01, 0.011]) == [0.08, None, 0.04, 0.04]
    folds = {"a": [0.9, 0.8, 0.95], "b": [0.6, 0.55, 0.6], "c": [0.6, 0.7, 0.5]}
    common = {"data": "d", "label_noise": 0, "compared_by": "accuracy"}
    results = [common | {"method": name, "fold_accuracy": each} for name, each in folds.items()]
    alone, among = (compare(each, [0] * len(each), 0.5)["comparisons"][0]["p_value"] for each in (results[:2], results))
    assert among == pytest.approx(3 * alone)


def test_friedman_matches_scipy_with_ties():
    table = np.random.default_rng(0).random((8, 4)).round(1)
    ranks, *test = friedman(table)
    assert ranks == pytest.approx(stats.rankdata(-table, axis=1).mean(axis=0))
    assert test[0] == pytest.approx(stats.friedmanchisquare(*table.T).statistic)
    assert test[1] == pytest.approx(stats.friedmanchisquare(*table.T).pvalue, abs=0.05)


@pytest.mark.parametrize(("wins", "sets"), [(4, 4), (5, 6), (9, 12)])
def test_friedmans_p_for_two_methods_is_the_exact_sign_test(wins, sets):
    table = np.column_stack([np.arange(sets) < wins, np.full(sets, 0.5)])
    assert friedman(table)[2] == pytest.approx(stats.binomtest(wins, sets).pvalue)

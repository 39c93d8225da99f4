"""Regression and several labels, in every command."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from tests.helpers import in_groups, labelled, rows_of, saved, toy
from tests.report.reading import cards

QUICK = "--method=set-kernel"
ANIMALS = np.array(["cat", "dog"])


def data(task, count=60, seed=0, shuffled=False):
    """Only the first two features matter."""
    bags, random = toy(count, seed=seed), np.random.default_rng(seed)
    means = np.array([bag[:, :2].mean(axis=0) for bag in bags]) + random.normal(0, 0.1, (count, 2))
    labels = means.sum(axis=1).round(3) if task == "regression" else [";".join(ANIMALS[row > 0.2]) for row in means]
    return in_groups(labelled(bags, random.permutation(labels) if shuffled else labels), first=100 * seed)


@pytest.fixture(params=["regression", "multi-label"])
def task(request, mil):
    saved(data(request.param), "data.csv")
    saved(data(request.param, seed=1), "new.csv")
    mil("train", "data.csv", "-o", "model", QUICK, "--task", request.param)
    return request.param


def printed(mil, *line, code=0):
    return json.loads(mil(*line, "--json", code=code).stdout)


def test_predict_and_evaluate_agree(mil, task):
    rows, truth = rows_of(mil("predict", "new.csv", "-m", "model").stdout), data(task, seed=1).labels
    (result,) = printed(mil, "evaluate", "new.csv", "-m", "model")["results"]
    if task == "regression":
        names = ("prediction", "interval_low", "interval_high")
        y, (values, low, high) = truth.astype(float), np.array([[row[name] for row in rows] for name in names], float)
        assert result["r2"] == pytest.approx(metrics.r2_score(y, values)) and result["r2"] > 0.6
        assert result["interval_coverage"] == ((low <= y) & (y <= high)).mean() > 0.75
    else:
        y = [[name in label for name in ANIMALS] for label in truth]
        chances = np.array([[row[f"probability_{name}"] for name in ANIMALS] for row in rows], float)
        cuts = list(printed(mil, "inspect", "model")["thresholds"].values())
        assert [row["prediction"] for row in rows] == [";".join(ANIMALS[each > cuts]) for each in chances]
        assert result["auc"] == pytest.approx(metrics.roc_auc_score(y, chances)) and result["auc"] > 0.85
        assert list(result["labels"]) == ["cat", "dog"]


def test_tuning_with_groups_and_given_splits(mil, task):
    Path("folds.csv").write_text("bag,fold\n" + "".join(f"{bag},{bag // 20}\n" for bag in range(60)))
    line = ["evaluate", "data.csv", "--task", task, QUICK, "--method=embedding", "--grid=C=1,8", "--splits=folds.csv"]
    facts = printed(mil, *line, "--predictions=oof.csv", "--report=page.html")
    assert facts["folds"] == 3 and facts["comparisons"][0]["difference"] is not None
    assert all(each[each["compared_by"]] > 0.4 and each["intervals"][each["compared_by"]] for each in facts["results"])
    assert len({(row["group"], row["fold"]) for row in rows_of(Path("oof.csv").read_text())}) == 15
    assert ("Predicted against measured" if task == "regression" else "ROC curve") in cards("page.html")


@pytest.mark.parametrize("flags", [[], ["--holdout=holdout.csv"]])
def test_the_gate(mil, task, flags):
    saved(data(task, seed=2), "holdout.csv")
    line = ["-o", "model", "--like=model", "--no-worse", *flags]
    for bad in (data(task, shuffled=True), data(task, seed=1, shuffled=True), data(task)[:12]):
        assert printed(mil, "train", saved(bad, "bad.csv"), *line, code=3)["status"] == "refused"
    verdict = printed(mil, "train", "data.csv", *line)["gate"]
    assert verdict["metric"] == ("r2" if task == "regression" else "auc") and verdict["score"] == verdict["old_score"]
    assert printed(mil, "train", "data.csv", *line, "--skip-unchanged")["status"] == "unchanged"
    error = "--metric=rmse" if task == "regression" else "--metric=hamming-loss"
    assert (
        "Chance explains" in printed(mil, "train", "data.csv", *line, error, "--gamma=300x", code=3)["gate"]["reason"]
    )


def test_explain_inspect_convert_and_drift(mil, task):
    assert {each["name"] for each in printed(mil, "explain", "new.csv", "-m", "model")["features"][:2]} == {"f1", "f2"}
    assert "top instances" in mil("explain", "new.csv", "-m", "model").stdout
    assert task in mil("inspect", "model").stdout
    profile = printed(mil, "inspect", "data.csv", "--task", task)
    assert profile["label_range"]["max"] > 1 if task == "regression" else list(profile["classes"]) == ["cat", "dog"]
    mil("convert", "data.csv", "--task", task, "-o", "data.jsonl")
    assert (
        printed(mil, "train", "data.jsonl", "-o", "model", "--like=model", "--skip-unchanged")["status"] == "unchanged"
    )
    mil(
        "predict",
        "new.csv",
        "-m",
        "model",
        "--instances",
        "--summary=drift.json",
        "--fail-on-drift",
        "-o",
        "out.parquet",
    )
    assert json.loads(Path("drift.json").read_text())["bags"] == 60


def test_each_label_has_its_own_threshold(mil):
    mil("train", saved(data("multi-label"), "data.csv"), "-o", "model", QUICK, "--task=multi-label", "--threshold=f1")
    cuts = printed(mil, "inspect", "model")["thresholds"]
    assert cuts["cat"] != cuts["dog"]
    for row in rows_of(mil("predict", "data.csv", "-m", "model").stdout):
        assert row["prediction"] == ";".join(name for name in ANIMALS if float(row[f"probability_{name}"]) > cuts[name])


def test_regression_defaults_to_auto(mil):
    line = ["train", saved(data("regression", 24), "data.csv"), "-o", "model", "--task=regression"]
    assert printed(mil, *line, "--time-budget=1e-9")["method"] == "auto"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train -o new --task regression --method smile", "Use one of"),
        ("train -o new --task regression --threshold f1", "--threshold is not used"),
        ("train -o new --task regression --min-score 0.5 --metric auc", "Use one of r2"),
        ("train -o new --task regression --min-score 0.5 --metric rmse", "more is better"),
        ("train -o new --task ranking", "--task cannot be"),
        ("train -o new", "--task regression"),
        ("evaluate --task regression --label-noise 0.1", "--label-noise is not used"),
        ("predict -m model --threshold 0.3", "--threshold needs"),
        ("predict -m model --probabilities", "--probabilities is for"),
    ],
)
def test_what_does_not_fit_a_regression_is_refused(mil, line, words):
    mil("train", saved(data("regression", 48), "data.csv"), "-o", "model", QUICK, "--task=regression")
    message = mil(*line.split(), "data.csv", code=2).stderr
    assert words in message and message.count("\n") == 1


def test_a_regression_with_nothing_to_learn_is_saved_with_a_warning(mil):
    saved(labelled(toy(24), [1.5] * 22 + [2, 3]), "flat.csv")
    assert "no better than chance" in mil("train", "flat.csv", "-o", "model", QUICK, "--task=regression").stderr
    assert printed(mil, "inspect", "model")["out_of_fold"]["r2"] < 0.1

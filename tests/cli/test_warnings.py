"""Data that would give a silent wrong answer."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import changed, joined, labelled, saved, toy

QUICK = "--method=set-kernel"
BAGS = toy(120)
Y = BAGS.labels.astype(int)


def with_column(name, of_bags, bags=BAGS):
    header, *lines = Path(saved(bags, "data.csv")).read_text().splitlines()
    cells = np.repeat(np.array(of_bags, object), bags.sizes)
    Path("data.csv").write_text("\n".join([f"{header},{name}", *map("{},{}".format, lines, cells)]))
    return "data.csv"


@pytest.mark.parametrize("change", [np.asarray, lambda values: values.round(2)])
def test_noise_in_which_every_bag_stands_twice_is_at_chance(mil, change):
    noise = labelled(toy(100), np.random.default_rng(0).permutation(100) % 2)
    result = mil(
        "evaluate",
        saved(joined(noise, changed(noise, change)), "twice.csv"),
        QUICK,
        "--gamma=8x",
        "--folds=4",
        "--json",
    )
    assert "are copies of others" in result.stderr and json.loads(result.stdout)["results"][0]["accuracy"] < 0.62


JITTER = np.random.default_rng(0).random(120)
LEAKS = {
    "the measurement behind the label": 5 + Y + JITTER,
    "the same, upside down and skewed": np.exp(-9 * (Y + JITTER)),
    "nearly always right": np.where(np.arange(120) == 7, 1 - Y, Y) + JITTER / 9,
    "a category": np.array(["open", "closed", "lapsed", "cancelled"])[Y + 2 * (JITTER > 0.5)],
    "filled in only afterwards": np.where(Y, JITTER.astype(str), ""),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_feature_that_gives_the_label_away_is_named(mil, leak):
    line = ["train", with_column("pKi", LEAKS[leak]), "-o", "model", QUICK, "--impute", "--no-calibrate"]
    (warning,) = (each for each in mil(*line).stderr.splitlines() if "--ignore-column" in each)
    assert "'pKi'" in warning and "'f2'" not in warning
    assert "warning" not in mil(*line, "--ignore-column=pKi").stderr


def test_a_leak_is_named_in_every_task(mil):
    data = with_column("Ki", 10**-JITTER, labelled(BAGS, JITTER))
    assert "'Ki' (a copy of the label)" in mil("inspect", data, "--task=regression").stderr
    data = with_column(
        "wings", Y + JITTER, labelled(BAGS, np.where(Y, "bird;animal", np.where(JITTER > 0.5, "animal", "")))
    )
    assert "'wings' gives the label away" in mil("inspect", data, "--task=multi-label").stderr


def test_a_good_feature_is_no_leak(mil):
    assert mil("inspect", with_column("age", 2 * Y + np.random.default_rng(1).standard_normal(120))).stderr == ""
    assert mil("inspect", saved(toy(120, gap=9), "plain.csv")).stderr == ""


@pytest.mark.parametrize("wild", [9999, -1e12])
def test_a_wild_value_is_named_and_does_no_harm(mil, wild):
    def spoil(values):
        values[17, :2] = wild
        return values

    line = ["-o", "model", QUICK, "--holdout", saved(toy(200, seed=1), "test.csv"), "--json"]
    clean = mil("train", saved(BAGS, "clean.csv"), *line)
    spoilt = mil("train", saved(changed(BAGS, spoil), "wild.csv"), *line)
    assert clean.stderr == "" and "wild.csv, line 19" in spoilt.stderr and f"{wild:g}" in spoilt.stderr
    assert json.loads(spoilt.stdout)["gate"]["score"] >= json.loads(clean.stdout)["gate"]["score"] - 0.05


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["dcis", "invasive", "dcis;invasive"], "multi-label"),
        (["a", "b", "a|b"], "multi-label"),
        (np.arange(6) / 4, "regression"),
    ],
)
def test_labels_that_are_no_classes_name_the_task(mil, labels, task):
    saved(labelled(toy(30), np.resize(labels, 30)), "data.csv")
    assert f"--task {task}" in mil("train", "data.csv", "-o", "model", QUICK, code=2).stderr

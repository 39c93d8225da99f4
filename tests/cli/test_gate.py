"""Retraining at night. The gate is tested through the real command."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import process, saved, toy


@pytest.fixture(autouse=True)
def old(mil):
    """A good model, its data, fresh good data, and data with nothing to learn."""
    saved(toy(gap=4), "good.csv")
    saved(toy(60, seed=1, gap=4), "holdout.csv")
    saved(toy(seed=2, gap=0), "noise.csv")
    mil("train", "good.csv", "-o", "model", "--method=set-kernel", "-C", 5)
    return Path("model").read_bytes()


def retrain(data, *flags):
    result = process("train", data, "-o", "model", "--like", "model", "--json", *flags)
    return result.returncode, json.loads(result.stdout or "null"), result.stderr


@pytest.mark.parametrize(
    "flags",
    [
        ["--holdout=holdout.csv", "--min-score=0.8"],
        ["--holdout=holdout.csv", "--no-worse", "--metric=auc"],
        ["--min-score=0.8", "--metric=balanced-accuracy"],
        ["--no-worse"],
    ],
)
def test_a_bad_model_is_refused_and_a_good_one_passes(flags, old):
    if flags == ["--no-worse"]:  # bags that the old model gets right, too few to learn from
        saved(toy(10, seed=5, gap=2.5), "noise.csv")
    code, summary, errors = retrain("noise.csv", *flags)
    assert (code, summary["status"], summary["gate"]["passed"]) == (3, "refused", False)
    assert "was not saved" in errors and Path("model").read_bytes() == old
    code, summary, _ = retrain("good.csv", *flags)
    assert (code, summary["status"]) == (0, "saved") and summary["gate"]["score"] > 0.8


def test_the_old_model_gains_nothing_from_having_seen_the_bags(mil):
    mil("train", "noise.csv", "-o", "model", "--method=set-kernel", "--gamma=20x", "--no-calibrate")
    code, summary, _ = retrain("noise.csv", "--no-worse")
    assert code == 0 and summary["gate"]["old_score"] == summary["gate"]["score"] < 0.8


def test_scrambled_labels_cannot_judge_the_old_model(old):
    bags = toy(gap=4)
    saved(replace(bags, labels=np.random.default_rng(0).permutation(bags.labels)), "scrambled.csv")
    code, summary, errors = retrain("scrambled.csv", "--no-worse")
    assert (code, summary["status"]) == (3, "refused") and "other labels" in errors
    assert Path("model").read_bytes() == old


@pytest.mark.parametrize("flags", [[], ["--holdout=holdout.csv"]])
def test_the_old_model_finds_its_features_in_another_letter_case(flags):
    Path("capitals.csv").write_text(Path("good.csv").read_text().upper())
    code, summary, _ = retrain("capitals.csv", "--no-worse", *flags)
    assert code == 0 and summary["gate"]["old_score"] == summary["gate"]["score"]


def test_with_no_old_model_there_is_nothing_to_be_worse_than(mil):
    assert json.loads(mil("train", "noise.csv", "-o", "new", "--no-worse", "--json").stdout)["status"] == "saved"


def test_like_takes_the_options_as_given_and_typed_ones_win(mil):
    mil("train", "holdout.csv", "-o", "new", "--like=model", "--weighting=uniform")
    old, new = (json.loads(mil("inspect", name, "--json").stdout) for name in ("model", "new"))
    assert new["options"] == old["options"] | {"weighting": "uniform"} and new["method"] == "set-kernel"
    assert new["params"]["C"] == 5 and new["params"]["gamma"] != old["params"]["gamma"]


def test_work_is_skipped_only_while_data_and_options_are_unchanged(mil, old):
    def status(data, *flags):
        result = mil("train", data, "-o", "model", "--like=model", "--skip-unchanged", "--json", *flags)
        assert result.stdout.count("\n") == 1
        return json.loads(result.stdout)["status"]

    assert status(saved(toy(gap=4), "good.jsonl"), "--jobs=2") == "unchanged" and Path("model").read_bytes() == old
    assert (status("good.csv", "--seed=1"), status("good.csv")) == ("saved", "unchanged")
    assert status("holdout.csv") == "saved"


def test_quiet_prints_nothing_on_success():
    result = process("train", "good.csv", "-o", "model", "--holdout=good.csv", "--quiet")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")

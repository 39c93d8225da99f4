"""Each task goes through each command and each of its outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import milcli
from milcli.targets import TASKS
from tests.helpers import rows_of

OUTCOMES = {
    "classification": lambda value: {"label": (value > 0).astype(int)},
    "classification of three": lambda value: {"label": np.array(["a", "b", "c"])[np.digitize(value, [-0.4, 0.4])]},
    "regression": lambda value: {"label": value.round(3)},
    "ordinal": lambda value: {"label": np.digitize(value, [-0.7, 0, 0.7])},
    "multi-label": lambda value: {"label": np.array(["low", "low;high", "high"])[np.digitize(value, [-0.4, 0.4])]},
    "survival": lambda value: {"time": np.exp(-value).round(1) + 1, "event": np.arange(len(value)) % 3 > 0},
}


def frame_for(case, seed, count=60):
    random = np.random.default_rng(seed)
    values = random.normal(size=count)
    bags = pd.DataFrame({"bag": [f"s{seed}-{bag}" for bag in range(count)], **OUTCOMES[case](values)})
    rows = bags.loc[bags.index.repeat(4)]
    places = {"instance_x": np.tile([0, 0, 256, 256], count), "instance_y": np.tile([0, 256, 0, 256], count)}
    return rows.assign(
        a=(values.repeat(4) + random.normal(size=4 * count)).round(3), b=random.random(4 * count), **places
    )


def test_no_task_is_left_out():
    assert set(TASKS) <= set(OUTCOMES)


@pytest.mark.parametrize("case", OUTCOMES)
def test_every_command_and_output(mil, case):
    task = ["--task", case.split()[0]]
    frame_for(case, 0).to_csv("train.csv", index=False)
    frame_for(case, 1).to_csv("test.csv", index=False)
    train = ["train", "train.csv", "-o", "model", *task, "--method=linear"]
    assert json.loads(mil(*train, "--holdout=test.csv", "--json").stdout)["gate"]["passed"]
    assert json.loads(mil(*train, "--no-worse", "--json").stdout)["status"] == "saved"
    assert len(rows_of(mil("predict", "test.csv", "-m", "model", "--summary=drift.json").stdout)) == 60
    assert len(rows_of(mil("predict", "test.csv", "-m", "model", "--instances").stdout)) == 240
    written = {
        "scores.jsonl": ["predict", "test.csv", "-m", "model", "-o"],
        "scores.parquet": ["predict", "test.csv", "-m", "model", "-o"],
        "tiles.geojson": ["predict", "test.csv", "-m", "model", "-o"],
        "copy.jsonl": ["convert", "test.csv", *task, "-o"],
        "explained.html": ["explain", "test.csv", "-m", "model", "--report"],
        "model.html": ["inspect", "model", "--report"],
        "tested.html": ["evaluate", "test.csv", "-m", "model", "--report"],
        "tested.csv": ["evaluate", "test.csv", "-m", "model", "--predictions"],
        "folds.html": ["evaluate", "train.csv", *task, "--method=linear", "--folds=2", "--report"],
        "folds.csv": ["evaluate", "train.csv", *task, "--method=linear", "--folds=2", "--predictions"],
    }
    for name, line in written.items():
        mil(*line, name)
        assert Path(name).stat().st_size > 1000, name
    for line in (["explain", "test.csv", "-m", "model"], ["inspect", "model"], ["inspect", "train.csv", *task]):
        assert mil(*line).stdout and json.loads(mil(*line, "--json").stdout)


@pytest.mark.parametrize("case", OUTCOMES)
def test_the_gradient_fits_the_loss_and_a_weight_equals_repeats(case):
    bags = milcli.read_bags(frame_for(case, 0, 20), task=case.split()[0])
    target = TASKS[case.split()[0]].of(bags, None)
    random = np.random.default_rng(0)
    y, logits, weights = target.encode(bags), random.normal(size=(20, target.outputs)), random.integers(1, 4, 20)

    def total(flat):
        return target.loss(flat.reshape(logits.shape), y, weights).each.sum()

    loss, rows = target.loss(logits, y, weights), np.arange(20).repeat(weights)
    assert loss.gradient.ravel() == pytest.approx(approx_fprime(logits.ravel(), total), abs=1e-4)
    assert loss.each.sum() == pytest.approx(target.loss(logits[rows], y[rows], np.ones(len(rows))).each.sum())

"""`mil predict --summary` and `--fail-on-drift`."""

import json
from pathlib import Path

import numpy as np
import pytest

import milcli
from milcli.monitoring import drift
from tests.helpers import changed, in_groups, rows_of, saved, toy

NEW = toy(150, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "model"
    milcli.SetKernel(impute=True).fit(toy(200)).save(path)
    return path


def summary_of(mil, model, bags, code):
    result = mil("predict", saved(bags, "new.csv"), "-m", model, "--summary=drift.json", "--fail-on-drift", code=code)
    summary, rows = json.loads(Path("drift.json").read_text()), rows_of(result.stdout)
    assert len(rows) == summary["bags"] == len(bags) and summary["drift"] == bool(code)
    assert summary["share_flagged"] == pytest.approx(np.mean([row["prediction"] == "1" for row in rows]))
    assert summary["mean_probability"] == pytest.approx(np.mean([float(row["probability"]) for row in rows]))
    assert all(reason in result.stderr for reason in summary["reasons"])
    return summary


def alarms_of(model, bags):
    observed = drift.Observed.of(model, bags, model.score(bags))
    return drift.column_faults(model, observed.features, "new") + drift.score_alarms(model, observed, "new")


@pytest.mark.parametrize("size", [3, 20, 500])
def test_fresh_batches_raise_no_alarm(model, size):
    loaded, pool = milcli.load_model(model).model_, toy(2000, seed=2)
    batches = (pool[np.random.default_rng(seed).permutation(len(pool))[:size]].loaded() for seed in range(20))
    assert sum(bool(alarms_of(loaded, bags)) for bags in batches) <= 1


def test_a_fresh_batch_is_summed_up(mil, model):
    summary = summary_of(mil, model, NEW, code=0)
    assert summary["training_mean_probability"] == pytest.approx(0.5, abs=0.02)
    assert all(abs(each["shift"]) < 0.4 and each["gaps"] == 0 for each in summary["features"])


def test_an_emptied_column_is_named_even_unasked(mil, model):
    summary = summary_of(mil, model, changed(NEW, lambda values: values * [1, 1, np.nan, 1]), code=3)
    assert [each["gaps"] for each in summary["features"]] == [0, 0, 1, 0]
    assert "'f3' is empty throughout" in mil("predict", "new.csv", "-m", model).stderr


@pytest.mark.parametrize("shift", [1.0, -1.0])
def test_a_shift_that_moves_the_scores_is_named(mil, model, shift):
    (reason,) = summary_of(mil, model, changed(NEW, lambda values: values + np.eye(4)[1] * shift), code=3)["reasons"]
    assert "the mean score has moved" in reason and "'f2' shifted" in reason


def test_a_column_of_zeros_is_drift(mil, model):
    assert "'f3'" in summary_of(mil, model, changed(NEW, lambda values: values * [1, 1, 0, 1]), code=3)["reasons"][0]


def test_without_calibration_a_shift_of_the_scores_cannot_be_seen(mil):
    mil("train", saved(toy(), "data.csv"), "-o", "model", "--method=set-kernel", "--no-calibrate")
    said = mil("predict", saved(NEW, "new.csv"), "-m", "model", "--fail-on-drift").stderr
    assert "only its features are checked" in said


def test_new_patients_are_no_drift():
    def patients(count, seed):
        bags = in_groups(toy(4 * count, seed=seed))
        own = np.random.default_rng(seed).standard_normal((count, 4)).repeat(4, axis=0)
        return changed(bags, lambda values: values + own.repeat(bags.sizes, axis=0))

    loaded = milcli.SetKernel().fit(patients(40, 0)).model_
    assert sum(bool(alarms_of(loaded, patients(20, seed))) for seed in range(1, 21)) <= 1

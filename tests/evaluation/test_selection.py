import itertools
import json
import time

import numpy as np
import pytest

import milcli
from milcli.methods import make_methods
from milcli.methods.grids import points_of
from milcli.options import changed_options
from tests.helpers import labelled, toy


def test_tuning_records_what_it_tried_and_drops_the_hopeless_early():
    record = milcli.SMILE(grid=["gamma=2x,5000x", "C=1,8"]).fit(toy(60)).model_.record
    outcomes = {tuple(each["params"].values()): (each["outcome"], each["bags"]) for each in record.tuning["tried"]}
    assert outcomes["5000x", 1] == outcomes["5000x", 8] == ("dropped early", 24)
    assert outcomes[tuple(record.tuning["best"].values())] == ("won", 60)
    assert record.params["C"] == record.tuning["best"]["C"]


def test_the_winner_is_the_model_that_its_options_give():
    bags = toy(60, gap=2)
    tuned = milcli.SMILE(tune=True).fit(bags)
    direct = milcli.SMILE(**tuned.model_.record.tuning["best"]).fit(bags)
    assert tuned.decision_function(bags) == pytest.approx(direct.decision_function(bags), abs=0.05)


def test_grids():
    def grid_points(estimator):
        return points_of(estimator, changed_options(estimator), set())

    assert {tuple(point) for point in grid_points(milcli.SMILE(tune=True, C=2))} == {("gamma",)}
    paper = grid_points(milcli.SMILE(grid=("paper",)))
    assert len(paper) == 11**3 and paper[1] == {"gamma": 2**-5, "c1": 2**-5, "c2": 2**-5, "c3": 2**-4, "c4": 2**-4}
    assert [point["C"] for point in grid_points(milcli.MKMISVM(grid=("paper",)))] == [2**i for i in range(-5, 5)]


@pytest.mark.filterwarnings("ignore::milcli.MilWarning")
@pytest.mark.parametrize("estimator", [milcli.SetKernel(grid=["gamma=0.5x,2x,6x,16x", "C=1,64"]), milcli.Auto()])
def test_on_noise_choosing_does_not_inflate_the_out_of_fold_figure(estimator):
    """The best candidate's own AUC is the classic leak."""
    figures = []
    for seed in range(12):
        record = estimator.fit(toy(30, seed=seed, gap=0, width=10), np.arange(30) // 2 % 2).model_.record
        tried = record.members or [each for each in record.tuning["tried"] if each["outcome"] == "won"]
        figures.append([record.out_of_fold["auc"], max(each["auc"] for each in tried)])
    fair, best = np.mean(figures, axis=0)
    assert fair < 0.55 and fair < best - 0.04


def test_an_option_of_some_methods_selects_the_first_that_takes_it():
    cases = {
        "auto": [{}, {"seed": 1}, {"time_budget": 5}, {"task": "regression", "path": "exact"}],
        "smile": [{"C": 2}, {"tune": True}, {"path": "exact"}, {"multiclass": "joint"}],
        "mkmi-svm": [{"C": 2, "strategy": "bag"}],
        "set-kernel": [{"task": "regression", "C": 2}],
        "attention": [{"epochs": 3}],
    }
    assert all(make_methods([], options)[0].name == name for name, each in cases.items() for options in each)


@pytest.mark.filterwarnings("ignore::milcli.MilWarning")
@pytest.mark.parametrize("kind", [milcli.Linear, milcli.SetKernel, milcli.SMILE, milcli.InstanceTrees])
def test_a_bag_teaches_nothing_of_a_label_that_it_was_not_tested_for(kind):
    bags, new = toy(60, gap=5), toy(30, seed=1, gap=5)
    labels = np.where(bags.labels == "1", "a", "b").astype(object)
    hidden = (labels == "a") & (np.arange(60) > 16)  # as negatives, these would outvote the known ones
    bags = labelled(bags, np.where(hidden, "b;?a", labels))
    scores = kind(task="multi-label", calibrate=False).fit(bags).decision_function(new)[:, 0]
    assert np.median(scores[new.labels == "1"]) > 0 > np.median(scores[new.labels == "0"])


def test_auto_says_what_is_in_it():
    members = milcli.Auto().fit(toy()).model_.record.members
    assert len({each["method"] for each in members}) > 2
    assert sum(each["share"] for each in members) == pytest.approx(1)


def test_a_time_budget_still_gives_a_model(tmp_path):
    milcli.Auto(time_budget=1e-9).fit(toy()).save(tmp_path / "model")
    first, *others = (each["outcome"] for each in milcli.load_model(tmp_path / "model").model_.record.members)
    assert (first, set(others)) == ("blended", {"out of time"})


def test_a_member_that_is_under_way_stops_when_the_time_is_over(monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "time", lambda: next(clock))
    members = milcli.Auto(time_budget=100, jobs=1).fit(toy()).model_.record.members
    late = [each["method"] for each in members if each["outcome"] == "out of time"]
    assert late == ["trees", "instance-trees", "smile"] and next(clock) < 120


def test_one_bag_of_a_class_gives_a_model_without_probabilities():
    with pytest.warns(milcli.MilWarning, match="no probabilities"):
        assert milcli.SMILE().fit(toy(3)).model_.calibration is None


def test_a_model_that_predicts_one_class_draws_a_warning():
    with pytest.warns(milcli.MilWarning, match="predicts one class"):
        milcli.SMILE(c1=0.01, c2=0.01, calibrate=False).fit(toy())


@pytest.mark.parametrize("name", ["musk1", "news_hockey"])
def test_defaults_work_on_molecules_and_on_text(mil, name, shared_data):
    (result,) = json.loads(mil("evaluate", shared_data / f"{name}.csv.gz", "--folds=3", "--json").stdout)["results"]
    assert result["accuracy"] >= 0.78

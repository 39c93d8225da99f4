import json

import numpy as np
import pytest

import milcli
from milcli.methods.grids import points_of
from milcli.options import changed_options
from tests.helpers import labelled, saved, toy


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


def test_with_shuffled_labels_nested_tuning_is_at_chance(mil):
    """Taking the best of this grid on the test folds themselves, which is the classic leak, gives about 0.6."""
    sets, grid = [], "gamma=0.5x,2x,6x,16x;C=1,64"
    for seed in range(24):
        bags = toy(24, seed=seed, width=10)
        sets.append(saved(labelled(bags, np.random.default_rng(seed).permutation(bags.labels)), f"{seed}.csv"))
    flags = ["--separately", "--method=set-kernel", "--grid", grid, "--no-calibrate", "--folds=2", "--json"]
    results = json.loads(mil("evaluate", *sets, *flags).stdout)["results"]
    assert np.mean([each["accuracy"] for each in results]) == pytest.approx(0.5, abs=0.05)  # 2.4 standard errors


def test_auto_says_what_is_in_it():
    members = milcli.Auto().fit(toy()).model_.record.members
    assert len({each["method"] for each in members}) > 2
    assert sum(each["share"] for each in members) == pytest.approx(1)


def test_a_time_budget_still_gives_a_model(tmp_path):
    milcli.Auto(time_budget=1e-9).fit(toy()).save(tmp_path / "model")
    first, *others = (each["outcome"] for each in milcli.load_model(tmp_path / "model").model_.record.members)
    assert (first, set(others)) == ("blended", {"out of time"})


def test_one_bag_of_a_class_gives_a_model_without_probabilities():
    with pytest.warns(milcli.MilWarning, match="no probabilities"):
        assert milcli.SMILE().fit(toy(3)).model_.calibration is None


def test_a_model_that_predicts_one_class_draws_a_warning():
    with pytest.warns(milcli.MilWarning, match="predicts one class"):
        milcli.SMILE(c1=0.01, c2=0.01, calibrate=False).fit(toy())


@pytest.mark.parametrize("name", ["musk1", "news_hockey"])
def test_defaults_work_on_molecules_and_on_text(mil, name, shared_data):
    (result,) = json.loads(mil("evaluate", shared_data / f"{name}.csv.gz", "--folds=4", "--json").stdout)["results"]
    assert result["accuracy"] >= 0.78

"""Thresholds, intervals, given splits and out-of-fold predictions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import milcli
from tests.helpers import in_groups, joined, named, rows_of, saved, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

QUICK = "--method=set-kernel"


def rare(count, seed):
    """A tenth of them are positive."""
    bags = toy(2 * count, seed=seed)
    return bags[(bags.labels == "0") | (np.arange(len(bags)) < 2 * count // 9)]


def result_of(mil, *line):
    (result,) = json.loads(mil("evaluate", *line, "--json").stdout)["results"]
    return result


@pytest.mark.parametrize(("name", "level"), [("sensitivity", 0.9), ("specificity", 0.8), ("precision", 0.6)])
def test_a_wish_holds_on_new_bags_on_average(name, level):
    new, reached = rare(900, seed=99), []
    for seed in range(5):
        model = milcli.SetKernel(threshold=f"{name}={level}").fit(rare(270, seed)).model_
        reached.append(model.score(new).metrics(new.labels.astype(int))[name])
    assert level - 0.04 <= np.mean(reached) <= level + (0.2 if name == "precision" else 0.06)


@pytest.mark.parametrize("rule", ["0.2", "f1", "sensitivity=0.9"])
def test_the_model_keeps_its_threshold_and_predict_can_override_it(mil, rule):
    mil("train", saved(rare(120, 0), "data.csv"), "-o", "model", QUICK, "--threshold", rule)
    kept = json.loads(mil("inspect", "model", "--json").stdout)["thresholds"]["1"]
    assert kept == pytest.approx(0.2) if rule == "0.2" else kept < 0.5
    probabilities = set()
    for cut, flags in ((kept, []), (0.7, ["--threshold=0.7"])):
        rows = rows_of(mil("predict", saved(toy(seed=1), "new.csv"), "-m", "model", *flags).stdout)
        assert {(row["prediction"], float(row["score"]) > 0, float(row["probability"]) > cut) for row in rows} == {
            ("1", True, True),
            ("0", False, False),
        }
        probabilities.add(tuple(row["probability"] for row in rows))
    assert len(probabilities) == 1


def test_a_saved_model_is_evaluated_at_another_threshold(mil):
    mil("train", saved(toy(), "data.csv"), "-o", "model", QUICK)
    line = [saved(toy(seed=1), "new.csv"), "-m", "model"]
    usual, eager = result_of(mil, *line), result_of(mil, *line, "--threshold=0.01")
    assert eager["sensitivity"] == 1 and eager["specificity"] < usual["specificity"] and eager["auc"] == usual["auc"]
    assert "probability between 0 and 1" in mil("evaluate", *line, "--threshold=f1", code=2).stderr


def test_a_wish_out_of_reach_is_said_with_the_nearest(mil):
    said = mil("train", saved(toy(18), "data.csv"), "-o", "model", QUICK, "--threshold=sensitivity=0.99").stderr
    assert "cannot be met" in said and "0.900" in said


def test_the_figures_are_those_of_the_out_of_fold_predictions(mil):
    line = [saved(in_groups(rare(120, 0)), "data.csv"), QUICK, "--folds=3", "--threshold=f1", "--predictions=oof.csv"]
    result, rows = result_of(mil, *line), rows_of(Path("oof.csv").read_text())
    y, predicted, chance = ([float(row[name]) for row in rows] for name in ("label", "prediction", "probability"))
    expected = {
        "auc": metrics.roc_auc_score(y, chance),
        "average_precision": metrics.average_precision_score(y, chance),
        "precision": metrics.precision_score(y, predicted),
        "sensitivity": metrics.recall_score(y, predicted),
        "specificity": metrics.recall_score(y, predicted, pos_label=0),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert all(result["intervals"][name][0] <= result[name] <= result["intervals"][name][1] for name in expected)
    assert result["baseline"]["accuracy"] == pytest.approx(1 - np.mean(y))
    assert len({(row["group"], row["fold"]) for row in rows}) == len({row["group"] for row in rows}) == 34


def test_several_methods_stand_beside_the_commonest_class(mil):
    line = ["evaluate", saved(rare(60, 0), "data.csv"), QUICK, "--method=embedding", "--folds=2", "--no-calibrate"]
    head, _, _, accuracy = mil(*line).stdout.splitlines()[1:5]
    assert head.endswith("always the same guess") and accuracy.endswith("0.909")


def test_train_says_how_good_the_model_is(mil):
    line = ["train", saved(toy(gap=4), "data.csv"), "-o", "model", QUICK]
    area = json.loads(mil(*line, "--json").stdout)["out_of_fold"]["auc"]
    assert area > 0.9 and mil(*line).stderr.endswith(f"Out of fold, its AUC is {area:.3f}.\n")
    assert json.loads(mil(*line, "--json", "--no-calibrate").stdout)["out_of_fold"] is None
    assert "no better than chance" in mil("train", saved(toy(gap=0), "noise.csv"), "-o", "model", QUICK).stderr


def test_a_holdout_gives_what_train_and_then_evaluate_give(mil):
    saved(in_groups(toy()), "march.csv")
    saved(in_groups(toy(30, seed=1), first=10), "april.csv")
    mil("train", "march.csv", "-o", "model", QUICK)
    expected, found = (
        result_of(mil, "april.csv", "-m", "model"),
        result_of(mil, "march.csv", QUICK, "--holdout=april.csv"),
    )
    assert all(found[name] == expected[name] for name in ("bags", "auc", "confusion_matrix", "intervals"))
    assert mil("evaluate", "march.csv", QUICK, "--holdout=april.csv").stderr == ""
    saved(in_groups(joined(toy()[:8], toy(30, seed=1)), first=8), "april.csv")
    result = mil("evaluate", "march.csv", QUICK, "--holdout=april.csv", "--json")
    assert "8 of the 38 test bags are not counted" in result.stderr
    assert [json.loads(result.stdout)["results"][0][name] for name in ("bags", "not_counted")] == [30, 8]


def test_given_splits_train_on_train_and_test_on_test(mil):
    bags = named(toy(30), "s")
    cells = [(f"s{row}", f"s{16 + row}" * (row < 4), f"s{20 + row}" * (row < 10)) for row in range(16)]
    Path("splits_0.csv").write_text(
        ",train,val,test\n" + "".join(f"{n},{','.join(row)}\n" for n, row in enumerate(cells))
    )
    result = result_of(mil, saved(bags, "data.csv"), QUICK, "--splits=splits_0.csv", "--predictions=oof.csv")
    scores = [float(row["score"]) for row in rows_of(Path("oof.csv").read_text())]
    assert result["bags"] == 10 and scores == pytest.approx(
        milcli.SetKernel().fit(bags[:16]).decision_function(bags[20:])
    )


def test_given_folds_are_kept_and_a_group_on_both_sides_is_not_counted(mil):
    Path("folds.csv").write_text("bag,fold\n" + "".join(f"{bag},{bag // 10}\n" for bag in range(30)))
    line = ["evaluate", saved(in_groups(toy(30)), "data.csv"), QUICK, "--splits=folds.csv", "--predictions=oof.csv"]
    assert "group" in mil(*line).stderr
    assert [int(row["fold"]) for row in rows_of(Path("oof.csv").read_text())] == [
        bag // 10 for bag in range(30) if bag // 4 != 2
    ]


def test_parquet_holds_what_csv_holds(mil):
    bags = toy(12)
    saved(replace(bags, instance_table={"coordinates": bags.instances.matrix()[:, :2].round(1)}), "data.csv")
    mil("train", "data.csv", "-o", "model", QUICK)
    predict = ["predict", "data.csv", "-m", "model"]
    for line in (
        [*predict, "-o"],
        [*predict, "--instances", "-o"],
        ["evaluate", "data.csv", "--folds=2", "--predictions"],
    ):
        mil(*line, "out.csv")
        mil(*line, "out.parquet")
        expected, table = rows_of(Path("out.csv").read_text()), pq.read_table("out.parquet")
        assert table.column_names == list(expected[0]) and table["bag"].to_pylist() == [row["bag"] for row in expected]
        assert table["score"].to_pylist() == pytest.approx([float(row["score"]) for row in expected])
    mil("convert", "data.csv", "-o", "data.parquet")
    assert mil("convert", "data.parquet").stdout == mil("convert", "data.csv").stdout


def test_folds_do_not_repeat_a_warning(mil):
    said = mil("evaluate", saved(toy(22), "data.csv"), QUICK, "--folds=4", "--threshold=sensitivity=0.99").stderr
    assert said.count("\n") == 1 and said.startswith("warning: In a fold of set-kernel: --threshold")

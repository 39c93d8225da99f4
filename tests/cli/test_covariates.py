"""What is known of the whole bag, and the cutoff after which its rows must not count."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import milcli
from tests.helpers import rows_of, saved, scores_of, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")


def write(count=80, seed=0, gap=0.0, name="", by_age=True):
    """Rows that say as much as `gap`, and a table in which age may decide the label."""
    bags, random = toy(count, seed=seed, gap=gap), np.random.default_rng(seed + 100)
    rows = pd.read_csv(saved(bags, f"{name}rows.csv")).drop(columns=["label", "instance_label"])
    rows.to_csv(f"{name}rows.csv", index=False)
    labels = bags.labels.astype(int)
    age = random.uniform(30, 60, count).round(1) + 30 * labels * by_age
    people = pd.DataFrame({"bag": bags.ids, "label": labels, "age": age, "sex": random.choice(["F", "M"], count)})
    people.to_csv(f"{name}people.csv", index=False)
    return people


def auc_on_new_bags(mil, *flags):
    mil("train", "rows.csv", "--labels=people.csv", "-o", "model", *flags)
    scores = scores_of(mil("predict", "newrows.csv", "--labels=newpeople.csv", "-m", "model").stdout)
    return roc_auc_score(pd.read_csv("newpeople.csv").label, list(scores.values()))


@pytest.mark.parametrize("method", ["auto", "smile", "linear", "trees"])
def test_a_covariate_that_decides_is_found_and_noise_costs_little(mil, method):
    write(), write(200, seed=1, name="new")
    assert auc_on_new_bags(mil, "--method", method, "--covariates=age,sex") > 0.98
    write(gap=2.5, by_age=False), write(300, seed=1, gap=2.5, name="new", by_age=False)
    assert (
        auc_on_new_bags(mil, "--method", method, "--covariates=age,sex")
        > auc_on_new_bags(mil, "--method", method) - 0.01
    )


def test_they_are_named_but_never_used_unasked(mil):
    write()
    line = ["train", "rows.csv", "--labels=people.csv", "-o", "model", "--method=linear"]
    assert "'age', 'sex'" in mil(*line).stderr and json.loads(mil(*line, "--json").stdout)["out_of_fold"]["auc"] < 0.8
    assert "'height'" in mil(*line, "--covariates=height", code=2).stderr


@pytest.fixture
def trained(mil):
    write()
    mil("train", "rows.csv", "--labels=people.csv", "-o", "model", "--method=linear", "--covariates=age,sex")
    return write(60, seed=1, name="new")


def test_predict_takes_the_table_with_or_without_labels(mil, trained):
    line = ["predict", "newrows.csv", "-m", "model", "--labels=newpeople.csv"]
    expected = mil(*line).stdout
    trained.drop(columns="label")[::-1].to_csv("newpeople.csv", index=False)
    assert mil(*line).stdout == expected
    trained[trained.bag != "7"].to_csv("newpeople.csv", index=False)
    assert "'7'" in mil(*line, code=2).stderr and "--labels" in mil(*line[:-1], code=2).stderr


def test_they_count_in_drift_and_the_gate(mil, trained):
    trained.assign(age=12 * trained.age).to_csv("months.csv", index=False)
    assert (
        "'age'" in mil("predict", "newrows.csv", "-m", "model", "--labels=months.csv", "--fail-on-drift", code=3).stderr
    )
    line = ["train", "rows.csv", "--labels=people.csv", "-o", "model", "--like=model", "--no-worse"]
    mil(*line)
    write().eval("age = 12 * age").to_csv("people.csv", index=False)
    assert "'age'" in mil(*line, "--skip-unchanged", code=3).stderr


def test_a_covariate_that_copies_the_label_is_left_out(mil):
    write().eval("died = label").to_csv("people.csv", index=False)
    result = mil(
        "train", "rows.csv", "--labels=people.csv", "-o", "m", "--method=linear", "--covariates=sex,died", "--json"
    )
    assert json.loads(result.stdout)["covariates"] == ["sex"] and "'died' (a copy of the label)" in result.stderr


def test_python_gives_what_the_command_gives(mil, trained):
    people, columns = pd.read_csv("people.csv"), ["age", "sex"]
    model = milcli.Linear().fit(milcli.read_bags("rows.csv"), people.label, covariates=people[columns])
    rows = rows_of(mil("predict", "newrows.csv", "-m", "model", "--labels=newpeople.csv").stdout)
    found = model.predict_proba(milcli.read_bags("newrows.csv"), covariates=trained[columns])[:, 1]
    assert found == pytest.approx([float(row["probability"]) for row in rows])


def test_rows_after_the_cutoff_change_nothing(mil):
    people, random = write().assign(cutoff="2024-06-01"), np.random.default_rng(0)
    people.to_csv("people.csv", index=False)
    rows = pd.read_csv("rows.csv")
    before = rows.assign(day=pd.Timestamp("2024-06-01") - pd.to_timedelta(random.integers(1, 99, len(rows)), "D"))
    after = before.assign(day=pd.Timestamp("2024-07-01"), f1=9 * (before.bag % 2))
    results = []
    for table in (before, pd.concat([before, after])):
        table.to_csv("rows.csv", index=False)
        mil("train", "rows.csv", "--labels=people.csv", "-o", "model", "--method=linear")
        results.append(mil("predict", "rows.csv", "--labels=people.csv", "-m", "model").stdout)
    assert results[0] == results[1]


def test_the_plain_model_meets_the_same_folds(mil):
    line = ["evaluate", saved(toy(60, gap=2), "data.csv"), "--folds=3", "--json"]
    plain, printed = (json.loads(mil(*line, f"--method={name}").stdout) for name in ("linear", "set-kernel"))
    reference = printed["reference"]
    assert reference["auc"] == plain["results"][0]["auc"] and plain["reference"]["interval"] == [0, 0]
    assert reference["difference"] == printed["results"][0]["auc"] - reference["auc"]
    assert reference["interval"][0] < reference["difference"] < reference["interval"][1]

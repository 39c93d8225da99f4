"""What each column is taken for, and what is asked where the cells cannot tell."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import milcli
from tests.helpers import rows_of, scores_of

QUICK = "--method=linear"
FEW_EXAMPLES = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
SUGGESTIVE_NAMES = ["revenue_per_day", "persons", "day", "time_spent", "instance", "n_events", "case", "subject_age"]


def table(count=60, seed=0, **columns):
    """Three rows per bag. A column is a function of each row's label and a random generator."""
    random = np.random.default_rng(seed)
    label = (np.arange(count) % 2).repeat(3)
    made = {"bag": [f"b{row // 3}" for row in range(len(label))], "label": label}
    made["x"] = (label + random.normal(size=len(label))).round(3)
    return pd.DataFrame(made | {name: make(label, random) for name, make in columns.items()})


def amounts(label, random):
    return (45_000 + 3000 * label + random.normal(0, 1000, len(label))).round(2)


def train(mil, frame, *flags, code=0):
    frame.to_csv("data.csv", index=False)
    result = mil("train", "data.csv", "-o", "model", QUICK, "--json", *flags, code=code)
    return result.stderr if code else json.loads(result.stdout)


def scores(mil, frame):
    frame.to_csv("new.csv", index=False)
    return scores_of(mil("predict", "new.csv", "-m", "model").stdout)


def roles(facts):
    return {each["name"]: (each["role"], each["kind"]) for each in facts["schema"]}


@pytest.mark.parametrize("name", SUGGESTIVE_NAMES)
def test_renaming_a_feature_changes_no_score(mil, name):
    frame = table(amount=amounts)
    train(mil, frame)
    expected = scores(mil, frame)
    renamed = frame.rename(columns={"amount": name})
    assert roles(train(mil, renamed))[name] == ("feature", "number")
    assert scores(mil, renamed) == expected


@FEW_EXAMPLES
@given(
    name=st.sampled_from([*SUGGESTIVE_NAMES, "slide", "group", "cutoff", "smiles", "text", "index", "split"]),
    cells=st.lists(st.sampled_from(["", "7", "0.5", "train", "2024-01-31", "a few words", "CCO"]), min_size=1),
    position=st.integers(0, 3),
)
def test_a_further_column_changes_no_score(mil, name, cells, position):
    frame = table(20)
    train(mil, frame)
    wider = frame.copy()
    wider.insert(position, name, np.resize(cells, len(frame)))
    assert scores(mil, wider) == scores(mil, frame)


@FEW_EXAMPLES
@given(chosen=st.sets(st.integers(0, 19), min_size=1))
def test_a_bag_scores_the_same_in_any_company(mil, chosen):
    frame = table(
        20,
        kind=lambda label, random: random.choice(["card", "cash", ""], len(label)),
        gap=lambda label, random: np.where(random.random(len(label)) < 0.3, np.nan, label),
        seen=lambda label, random: [f"{day:02}.04.2024" for day in random.integers(1, 29, len(label))],
    )
    train(mil, frame)
    together = scores(mil, frame)
    alone = scores(mil, frame[frame["bag"].isin([f"b{bag}" for bag in chosen])])
    assert alone == pytest.approx({bag: together[bag] for bag in alone}, abs=1e-8)


def test_an_ordinary_file_needs_no_flag(mil):
    frame = table().rename(columns={"bag": "patient_id"})
    frame["label"] = frame["label"].map({0: "normal", 1: "tumor"})
    frame.loc[4, "x"] = np.nan
    facts = train(mil, frame)
    assert facts["bags"] == 60 and roles(facts)["patient_id"][0] == "bag"
    assert milcli.inspect("model")["positive_label"] == "tumor"


@pytest.mark.parametrize(
    "pair", [("benign", "malignant"), ("inactive", "active"), ("control", "case"), ("non-smoker", "smoker")]
)
def test_the_usual_pairs_of_labels_say_which_is_positive(mil, pair):
    frame = table(x=lambda label, random: 5.0 * label + random.random(len(label)))
    train(mil, frame.assign(label=frame["label"].map(dict(enumerate(pair)))))
    found = scores(mil, frame)
    assert found["b1"] > 0 > found["b0"]


def test_open_questions_are_asked_together_and_end_with_a_command_that_works(mil):
    frame = table(y=amounts).rename(columns={"bag": "session", "label": "churned"}).astype({"y": str})
    frame.loc[7, "y"] = "no data"
    message = train(mil, frame, code=2)
    flags = shlex.split(message.partition("run: ")[2])
    flags = flags[flags.index("--json") + 1 :] if "--json" in flags else flags
    assert {"--bag-column", "--label-column", "--missing-value"} <= set(message.split())
    assert train(mil, frame, *flags[-6:])["bags"] == 60


def test_that_a_value_is_missing_is_a_feature(mil):
    frame = table(lab=lambda label, random: np.where(label, np.nan, random.normal(size=len(label))))
    assert train(mil, frame)["out_of_fold"]["auc"] == 1
    assert "missing" in train(mil, frame, "--no-impute", code=2)


def test_predict_fills_a_gap_and_names_a_column_that_had_none(mil):
    frame = table()
    train(mil, frame)
    frame.loc[0, "x"] = np.nan
    frame.to_csv("new.csv", index=False)
    result = mil("predict", "new.csv", "-m", "model")
    assert len(scores_of(result.stdout)) == 60 and "'x'" in result.stderr


def test_numbers_can_be_codes(mil):
    frame = table(x=lambda label, random: 2 * random.integers(0, 4, len(label)) + label)
    assert train(mil, frame)["out_of_fold"]["auc"] < 0.9
    facts = train(mil, frame, "--category-column", "x")
    assert roles(facts)["x"] == ("feature", "category") and facts["out_of_fold"]["auc"] == 1


def test_a_column_that_ties_bags_together_is_the_group_under_any_name(mil):
    frame = table(120, accession=lambda label, _: [f"S{row // 24}-{each}" for row, each in enumerate(label)])
    assert roles(train(mil, frame))["accession"][0] == "group"


def test_a_column_of_train_and_test_is_no_feature_and_can_give_the_split(mil):
    frame = table(part=lambda label, _: np.where(np.arange(len(label)) < 120, "train", "test"))
    assert roles(train(mil, frame))["part"][0] == "split"
    facts = json.loads(mil("evaluate", "data.csv", QUICK, "--splits", "data.csv", "--json").stdout)
    assert facts["results"][0]["bags"] == 20


@pytest.mark.parametrize(
    ("name", "cells", "flags"),
    [
        ("event", ("0", "1"), []),
        ("CNSR", ("1", "0"), []),
        ("status", ("Without recurrence", "Recurred"), ["--event-value", "Recurred"]),
        ("status", ("2", "1"), ["--event-value", "1"]),
    ],
)
def test_events_are_never_inverted(mil, name, cells, flags):
    frame = table().drop(columns="label")
    bags = np.arange(len(frame)) // 3
    frame["months"], frame[name] = 1 + bags % 17, np.array(cells)[(bags % 4 == 0).astype(int)]
    frame.to_csv("data.csv", index=False)
    line = ["train", "data.csv", "-o", "model", QUICK, "--task=survival", "--time-column=months"]
    facts = json.loads(mil(*line, "--event-column", name, *flags, "--json").stdout)
    assert roles(facts)[name][0] == "event"
    bags = milcli.read_bags("data.csv", task="survival", time_column="months", event_column=name, event_value=flags[1:])
    assert bags.bag_table["event"].sum() == 15


def test_every_row_in_gives_a_row_out(mil):
    frame = table(site=lambda label, _: np.repeat(["north", "south"], len(label) // 2))
    train(mil, frame, "--ignore-column", "site")
    frame.loc[frame["bag"] == "b1", "x"] = np.nan
    frame.to_csv("new.csv", index=False)
    rows = rows_of(mil("predict", "new.csv", "-m", "model", "--copy-column", "site").stdout)
    assert [row["bag"] for row in rows] == [f"b{bag}" for bag in range(60)]
    assert (rows[1]["score"], rows[1]["site"], rows[-1]["site"]) == ("", "north", "south")


def test_python_gets_its_own_types_back(tmp_path):
    frame = table().assign(bag=np.arange(180) // 3)
    milcli.train(
        frame.drop(columns="label"),
        labels=frame[["bag", "label"]].drop_duplicates(),
        output=tmp_path / "model",
        method="linear",
    )
    found = milcli.predict(frame, model=tmp_path / "model")["predictions"]
    assert found["bag"] == list(range(60)) and set(found["prediction"]) == {0, 1}


def test_inspect_shows_the_schema_and_what_train_would_refuse(mil):
    table().assign(label=lambda frame: frame["label"].map({0: "left", 1: "right"})).to_csv("data.csv", index=False)
    facts = json.loads(mil("inspect", "data.csv", "--json").stdout)
    assert list(roles(facts)) == ["bag", "label", "x"] and all(each["why"] for each in facts["schema"])
    assert "--positive-label" in " ".join(facts["refusals"])

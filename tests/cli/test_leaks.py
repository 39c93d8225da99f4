"""The checks for leaks are right both ways: they find the sure ones, and leave innocent data alone."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

QUICK = "--method=linear"
RANDOM = np.random.default_rng(0)
TIME, EVENT = RANDOM.exponential(400, 120).round() + 1, RANDOM.random(120) < 0.5
COHORT = pd.DataFrame({"bag": [f"p{n}" for n in range(120)], "x": RANDOM.normal(size=120).round(2)})
COHORT = COHORT.assign(time=TIME, event=EVENT.astype(int))
AFTER_THE_OUTCOME = {
    "days_to_death": np.where(EVENT, TIME, np.nan),
    "days_to_last_visit": np.where(EVENT, 0, TIME),
    "whole_months": np.where(EVENT, TIME // 30, 9999),
    "cause": np.where(EVENT, RANDOM.choice(["tumour", "heart", "other"], 120), ""),
    "buried": pd.Series(pd.Timestamp("2015-01-01") + pd.to_timedelta(RANDOM.integers(3000, size=120), "D")).where(
        EVENT
    ),
}


def trained(mil, frame, *flags, code=0):
    frame.to_csv("data.csv", index=False)
    return json.loads(mil("train", "data.csv", "-o", "model", QUICK, "--json", *flags, code=code).stdout)


def unused(facts):
    return [each["name"] for each in facts["schema"] if each["role"] == "unused"]


def counted(mil, frame):
    frame.to_csv("test.csv", index=False)
    return json.loads(mil("evaluate", "test.csv", "-m", "model", "--json").stdout)["results"][0]["bags"]


def documents(count, seed=0):
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("bdklmnprst"), 2)) + vowel for vowel in "aeiou" * 40]
    texts = [" ".join(random.choice(words, 14)) + "." for _ in range(count)]
    return pd.DataFrame({"bag": [f"d{seed}-{n}" for n in range(count)], "text": texts, "label": np.arange(count) % 2})


def clicks(day, seed):
    """So short that many sessions are equal by chance."""
    random = np.random.default_rng(seed)
    bag = np.arange(300).repeat(random.integers(1, 4, 300))
    page = random.choice(["home", "search", "item", "cart"], len(bag), p=[0.4, 0.3, 0.2, 0.1])
    label = (np.bincount(bag, page == "cart") > 0) ^ (random.random(300) < 0.15)
    return pd.DataFrame({"bag": [f"{day}{each}" for each in bag], "label": label[bag].astype(int), "page": page})


@pytest.mark.parametrize("name", AFTER_THE_OUTCOME)
def test_a_column_that_comes_from_the_follow_up_is_left_out(mil, name):
    assert unused(trained(mil, COHORT.assign(**{name: AFTER_THE_OUTCOME[name]}), "--task=survival")) == [name]


def test_a_prognostic_measurement_with_gaps_stays(mil):
    random = np.random.default_rng(1)
    marker = np.where(random.random(120) < 0.7, np.nan, np.log(TIME) + random.normal(0, 0.3, 120))
    assert not unused(trained(mil, COHORT.assign(marker=marker, stage=TIME // 400), "--task=survival"))


def test_a_copy_of_the_class_is_left_out_though_some_bags_lack_it(mil):
    frame = COHORT[["bag", "x"]].assign(label=COHORT.event, code=(3 * COHORT.event).mask(COHORT.index % 7 == 0))
    assert unused(trained(mil, frame)) == ["code"]


def test_a_patients_covariate_is_no_copy_of_a_label_that_its_slides_share(mil):
    random = np.random.default_rng(1)
    marker = random.normal(size=60).round(4).repeat(2)
    frame = COHORT[["bag", "x"]].assign(marker=marker, label=(marker + random.normal(0, 0.8, 60).repeat(2)).round(3))
    facts = trained(mil, frame, "--task=regression", "--covariates=marker")
    assert facts["covariates"] == ["marker"] and facts["out_of_fold"]["r2"] > 0.3


def test_the_gate_refuses_a_jump_that_one_column_explains(mil):
    random = np.random.default_rng(1)
    label = (np.arange(150) % 2).repeat(4)
    frame = pd.DataFrame({"bag": np.arange(150).repeat(4), "label": label, "type": random.choice(["fee", "buy"], 600)})
    frame["amount"] = random.normal(100 + 4 * label, 10).round(2)
    trained(mil, frame, "--no-worse")
    leaky = frame.assign(type=frame.type.mask((label == 1) & (frame.index % 4 == 3), "closure"))
    assert "through 'type' alone" in trained(mil, leaky, "--no-worse", code=3)["gate"]["reason"]
    added = frame.assign(refund=random.normal(3 * label).round(2))
    assert "through 'refund' alone" in trained(mil, added, "--no-worse", code=3)["gate"]["reason"]
    assert trained(mil, added, "--no-worse", "--keep-column=refund")["status"] == "saved"


def test_bags_that_are_equal_by_chance_are_new(mil):
    trained(mil, clicks("monday", 0), "--no-worse")
    assert counted(mil, clicks("tuesday", 1)) == 300
    assert trained(mil, clicks("tuesday", 1), "--no-worse")["status"] == "saved"


def test_equal_texts_stay_together_whatever_their_other_columns_hold(mil):
    random = np.random.default_rng(1)
    first = documents(80).assign(votes=random.integers(20, size=80))
    again = first.assign(bag=first.bag + "-again", votes=random.integers(20, 40, size=80))
    assert trained(mil, pd.concat([first, again]))["out_of_fold"]["auc"] < 0.7
    trained(mil, first)
    assert counted(mil, pd.concat([again, documents(30, seed=1).assign(votes=5)])) == 30


def test_a_repeated_document_leaves_none_of_its_own_words_in_the_model(mil):
    frame = documents(40)
    frame.loc[0, "text"] += " Patient Zyxwvut paid with 4111111111111111."
    trained(mil, pd.concat([frame, frame[:1].assign(bag="again"), frame[:1].assign(bag="and again")]))
    saved = gzip.decompress(Path("model").read_bytes()).lower()
    assert not [word for word in (b"zyxwvut", b"41111111", bytes(Path.cwd()).lower()) if word in saved]


def test_a_mirror_image_is_a_new_molecule_and_a_renamed_one_is_not(mil):
    pytest.importorskip("rdkit")
    smiles = [f"{'C' * (2 + n // 2)}[C@H]({['O', 'N'][n % 2]})c1ccccc1" for n in range(24)]
    frame = pd.DataFrame({"name": [f"m{n}" for n in range(24)], "smiles": smiles, "label": np.arange(24) % 2})
    trained(mil, frame)
    mirrored = frame[:14].assign(name="new " + frame.name, smiles=frame.smiles.str.replace("@", "@@"))
    assert counted(mil, pd.concat([mirrored, frame[14:].assign(name="renamed " + frame.name)])) == 14

"""--like and --skip-unchanged, with this release's models and with those of format 1."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, changed, saved, toy

RELEASED = ROOT / "tests" / "released" / "format-1"


def facts_of(mil, path):
    return json.loads(mil("inspect", path, "--json").stdout)


def status(mil, data, *flags):
    result = mil("train", data, "-o", "model", "--like=model", "--json", *flags)
    assert result.stdout.count("\n") == 1
    return json.loads(result.stdout)["status"]


def test_like_takes_the_options_as_given_and_typed_ones_win(mil):
    mil("train", saved(toy(), "old.csv"), "-o", "model", "--method=set-kernel", "-C", 5)
    mil("train", saved(toy(seed=1), "new.csv"), "-o", "new", "--like=model", "--weighting=uniform")
    old, new = facts_of(mil, "model"), facts_of(mil, "new")
    assert new["options"] == old["options"] | {"weighting": "uniform"} and new["method"] == "set-kernel"
    assert new["params"]["C"] == 5 and new["params"]["gamma"] != old["params"]["gamma"]


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        ("--grid=C=1,8", "-C 500", {"C": 500}),
        ("--grid=C=1,8;gamma=1x,2x", "-C 500", {"C": 500}),
        ("--grid=C=1,8", "--no-tune", {"tune": False, "grid": []}),
        ("-C 5", "--grid=C=1,8", {"grid": ["C=1,8"]}),
        ("--gamma=2x", "--kernel=linear", {"kernel": "linear"}),
        ("--kernel=poly --degree=2", "--kernel=rbf", {"kernel": "rbf"}),
        ("--threshold=f1", "--no-calibrate", {"threshold": None}),
        ("--no-calibrate", "--threshold=0.3", {"calibrate": True}),
        ("--path=low-rank --rank=8", "--path=exact", {"path": "exact"}),
        ("--grid=C=1,8 --seed=4", "--method=trees", {"seed": 4}),
    ],
)
def test_a_typed_flag_drops_the_remembered_ones_that_conflict_with_it(mil, then, now, expected):
    mil("train", saved(toy(20), "data.csv"), "-o", "model", "--method=set-kernel", *then.split())
    mil("train", "data.csv", "-o", "model", "--like=model", *now.split())
    facts = facts_of(mil, "model")
    assert {name: facts["options"][name] for name in expected} == expected
    assert "C" not in expected or facts["params"]["C"] == 500


def test_work_is_skipped_only_while_data_and_options_are_unchanged(mil):
    mil("train", saved(toy(), "data.csv"), "-o", "model", "--method=set-kernel")
    before, skip = Path("model").read_bytes(), "--skip-unchanged"
    assert status(mil, saved(toy()[::-1], "data.jsonl"), skip, "--jobs=2") == "unchanged"
    assert Path("model").read_bytes() == before
    assert (status(mil, "data.csv", skip, "--seed=1"), status(mil, "data.csv", skip)) == ("saved", "unchanged")
    assert status(mil, saved(toy(seed=1), "data.csv"), skip) == "saved"


@pytest.mark.parametrize("name", ["smile", "smile-tuned-imputing"])
def test_a_model_of_format_1_is_inspected_kept_and_retrained(mil, name):
    shutil.copy(RELEASED / f"{name}.joblib", "model")
    old = facts_of(mil, "model")
    assert old["format_version"] == 1 and "1, by milcli" in mil("inspect", "model").stdout
    assert status(mil, saved(toy(18), "data.csv"), "--skip-unchanged") == "unchanged"
    rounded = changed(toy(18), lambda values: values.astype("f4").astype(float))
    assert "no test of it" in mil("evaluate", saved(rounded, "rounded.csv"), "-m", "model").stderr
    assert status(mil, "rounded.csv", "--no-worse") == "saved"
    new = facts_of(mil, "model")
    assert new["format_version"] == 4 and old["options"].items() <= new["options"].items()

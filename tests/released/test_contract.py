"""Names that programs rely on. One may go only if `removed` in contract.json gives the changelog's step for it."""

import json
from pathlib import Path

import pytest

import milcli
from milcli import errors
from tests.helpers import ROOT, TEST, TRAIN, in_groups, labelled, saved, toy
from tests.reference import commands

PROMISED = json.loads(Path(__file__).with_name("contract.json").read_text())
CHANGELOG = (ROOT / "CHANGELOG.md").read_text()
ESTIMATORS = [name for name in PROMISED["python"] if name[0].isupper()]


def keeps(found, section):
    for name, promised in PROMISED[section].items():
        gone = set(promised.split()) - set(found.get(name, ()))
        assert gone <= PROMISED["removed"].keys(), name


def test_what_was_removed_has_its_upgrade_step():
    assert [name for name, step in PROMISED["removed"].items() if step not in CHANGELOG] == []


def test_a_renamed_flag_is_noticed_though_the_changelog_mentions_it():
    assert "`--impute`" in CHANGELOG
    found = {name: [flag.replace("--impute", "--fill") for flag in flags] for name, flags in current_flags().items()}
    with pytest.raises(AssertionError):
        keeps(found, "flags")


def columns(text):
    return text.splitlines()[0].split(",")


def current_flags():
    return {
        name: [flag for each in command.params for flag in each.opts + each.secondary_opts]
        for name, command in commands().items()
    }


def test_flags():
    keeps(current_flags(), "flags")


def test_output_fields(mil):
    def printed(*line):
        return json.loads(mil(*line, "--json").stdout)

    def header(*flags):
        return mil("predict", TEST, "-m", "model", *flags).stdout.splitlines()[0]

    trained = printed("train", TRAIN, "-o", "model", "--holdout", TEST)
    methods = ["--method=embedding", "--method=set-kernel"]
    evaluated = printed("evaluate", TRAIN, TEST, "--separately", *methods, "--folds=2", "--predictions=oof.csv")
    assert header() == "bag,prediction,score,probability,key_instance,novelty"
    assert header("--instances") == "bag,instance,score,evidence"
    saved(in_groups(toy()), "groups.csv")
    mil("evaluate", "groups.csv", "--method=set-kernel", "--folds=2", "--predictions=groups-oof.csv")
    explained = printed("explain", TEST, "-m", "model")
    drift = json.loads(mil("predict", TEST, "-m", "model", "-o", "scores.csv", "--summary=-").stdout)
    found = {
        "train": trained,
        "train gate": trained["gate"],
        "train out_of_fold": trained["out_of_fold"],
        "evaluate": evaluated,
        "evaluate results": evaluated["results"][0],
        "evaluate intervals": evaluated["results"][0]["intervals"],
        "evaluate comparisons": evaluated["comparisons"][0],
        "evaluate friedman": evaluated["friedman"],
        "evaluate predictions": columns(Path("oof.csv").read_text()),
        "evaluate predictions with groups": columns(Path("groups-oof.csv").read_text()),
        "explain": explained,
        "explain features": explained["features"][0],
        "explain bags": explained["bags"][0],
        "predict summary": drift,
        "predict summary features": drift["features"][0],
        "inspect model": printed("inspect", "model"),
        "inspect data": printed("inspect", TRAIN),
    }
    for task, labels in (("regression", range(40)), ("multi-label", ["a", "b", "a;b", ""] * 10)):
        mil("train", saved(labelled(toy(), labels), "task.csv"), "-o", "task", "--method=set-kernel", "--task", task)
        found[f"evaluate {task}"] = printed("evaluate", "task.csv", "-m", "task")["results"][0]
        found[f"predict {task}"] = columns(mil("predict", "task.csv", "-m", "task").stdout)
    keeps(found, "fields")


def test_python_names():
    found = {name: getattr(milcli, name)().get_params() for name in ESTIMATORS}
    found |= {"milcli": milcli.__all__, "estimator": dir(milcli.SMILE), "bags": dir(milcli.read_bags(TEST))}
    keeps(found, "python")
    assert all(getattr(milcli, name) for name in milcli.__all__)


def test_exit_codes():
    assert [each.exit_code for each in (errors.SolverError, errors.InputError, errors.GateError)] == [1, 2, 3]

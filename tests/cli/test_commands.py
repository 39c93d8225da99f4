"""What each command does when all is well."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import TEST, TRAIN, changed, process, rows_of, saved, scores_of, toy


def test_predict_names_the_key_instance_and_keeps_input_order(mil, sample_model):
    result = mil("predict", TEST, "-m", sample_model)
    bags, instances = rows_of(result.stdout), rows_of(mil("predict", TEST, "-m", sample_model, "--instances").stdout)
    source = rows_of(TEST.read_text())
    assert result.stderr == ""
    assert [(row["bag"], row["instance"]) for row in instances] == [(row["bag"], row["instance"]) for row in source]
    assert [row["bag"] for row in bags] == list(dict.fromkeys(row["bag"] for row in source))
    for row in bags:
        best = max((each for each in instances if each["bag"] == row["bag"]), key=lambda each: float(each["score"]))
        assert (row["key_instance"], row["score"]) == (best["instance"], best["score"])
        assert (row["prediction"] == "1") == (float(row["score"]) > 0) == (float(row["probability"]) > 0.5)


def test_format_and_row_order_do_not_change_predictions(mil, sample_model):
    expected = scores_of(mil("predict", TEST, "-m", sample_model).stdout)
    for source, name in ((TRAIN, "train.csv.gz"), (TEST, "test.csv.gz")):
        header, *lines = source.read_text().splitlines(keepends=True)
        random.Random(0).shuffle(lines)
        Path(name).write_bytes(gzip.compress("".join([header, *lines]).encode()))
    for train, test in (("train.csv.gz", "test.csv.gz"), (TRAIN.with_suffix(".jsonl"), TEST.with_suffix(".jsonl"))):
        mil("train", train, "-o", "model", "--method=smile")
        assert scores_of(mil("predict", test, "-m", "model").stdout) == pytest.approx(expected, abs=0.01)


def test_data_and_models_go_through_pipes(tmp_path, mil, sample_model):
    assert process("train", "-", "-o", tmp_path / "model", "--method=smile", input=TRAIN.read_text()).returncode == 0
    piped = process("predict", "-", "-m", tmp_path / "model", input=TEST.read_text())
    assert piped.stdout == mil("predict", TEST, "-m", sample_model).stdout
    Path("sent").write_bytes(mil("train", TRAIN, "-o", "-", "--method=smile").stdout_bytes)
    for command in (["inspect", "-", "--json"], ["evaluate", TEST, "-m", "-", "--json"]):
        with Path("sent").open("rb") as model:
            assert '"method": "smile"' in process(*command, stdin=model).stdout


def test_output_formats(mil):
    saved(toy().with_columns(label=np.array(["No", "Yes"] * 20, object)), "data.csv")
    mil("train", "data.csv", "-o", "model", "--no-calibrate")
    mil("predict", "data.csv", "-m", "model", "-o", "out.jsonl.gz")
    first = json.loads(gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()[0])
    assert (first["bag"], first["prediction"], first["probability"]) == ("0", "No", None)
    assert isinstance(first["key_instance"], int)
    assert rows_of(mil("predict", "data.csv", "-m", "model").stdout)[0]["probability"] == ""


def test_several_classes_have_probabilities_that_sum_to_one(mil):
    mil("train", saved(toy(30, 3), "data.csv"), "-o", "model", "--multiclass", "joint")
    for row in rows_of(mil("predict", "data.csv", "-m", "model", "--probabilities").stdout):
        each = [float(row[f"probability_{label}"]) for label in "012"]
        assert sum(each) == pytest.approx(1) and float(row["probability"]) == max(each) == each[int(row["prediction"])]


def test_the_model_remembers_the_layout_and_the_missing_values(mil):
    lines = [
        f"é{bag};note;{bag % 2};{bag % 2 * 9 + row},5;{'' if bag == 3 else row}" for bag in range(12) for row in (0, 1)
    ]
    Path("odd.csv").write_text("\n".join(["mol;remark;active;a;b", *lines]), encoding="cp1252")
    flags = ["--bag-column=mol", "--label-column=active", "--ignore-column=remark", "--encoding=cp1252"]
    assert "is missing" in mil("train", "odd.csv", "-o", "model", "--no-impute", *flags, code=2).stderr
    mil("train", "odd.csv", "-o", "model", *flags)
    Path("new.csv").write_text("mol;b;a\nçà;;10\nfilled;0,5;10\n", encoding="cp1252")
    scores = scores_of(mil("predict", "new.csv", "-m", "model").stdout)
    assert scores["çà"] == scores["filled"] > 0


def test_row_labels(mil):
    Path("rows.csv").write_text(
        "bag,label,x\n" + "".join(f"{b},0,{b / 99}\n{b},{b % 2},{b % 2 * 5}\n" for b in range(12))
    )
    assert "--row-labels" in mil("train", "rows.csv", "-o", "model", code=2).stderr
    mil("train", "rows.csv", "-o", "model", "--row-labels")
    (result,) = json.loads(mil("evaluate", "rows.csv", "-m", "model", "--json").stdout)["results"]
    assert (result["accuracy"], result["instance_auc"]) == (1, 1)


def test_scoring_warns_of_training_bags_and_of_other_units(mil, sample_model):
    for command in ("predict", "evaluate"):
        assert "trained on 80 of these 80 bags" in mil(command, TRAIN, "-m", sample_model).stderr
    mil("train", saved(toy(), "data.csv"), "-o", "model")
    new = toy(seed=1)
    saved(changed(new, lambda values: values * [1, 1, 1000, 1]), "grams.csv")
    assert mil("predict", "grams.csv", "-m", "model").stderr == (
        "warning: grams.csv lies far from the training data in 'f3', as if from other units or swapped columns.\n"
    )


def test_evaluate_compares_methods_on_the_same_folds(mil):
    sets = [saved(toy(24, seed=seed, gap=2), f"{seed}.csv") for seed in range(2)]
    line = ["evaluate", *sets, "--separately", "--method=smile", "--method=set-kernel", "--folds=3", "--c1=4"]
    line += ["--no-calibrate"]
    facts = json.loads(mil(*line, "--label-noise=0,20%", "--predictions=oof.csv", "--json").stdout)
    assert (len(facts["results"]), len(facts["comparisons"])) == (8, 8)
    assert sum(facts["friedman"]["mean_ranks"].values()) == pytest.approx(3)
    rows = rows_of(Path("oof.csv").read_text())
    assert len({(row["data"], row["bag"], row["fold"]) for row in rows}) == 2 * 24
    assert np.mean([row["prediction"] == row["label"] for row in rows[:24]]) == facts["results"][0]["accuracy"]
    assert all(title in mil(*line).stdout for title in ("Confusion matrix: smile", "Paired t-test", "Friedman test"))


def test_inspect_shows_a_models_convergence_and_weights(mil):
    mil("train", saved(toy(), "data.csv"), "-o", "model", "--method=mkmi-svm", "--feature-group=telling=f2")
    facts, text = json.loads(mil("inspect", "model", "--json").stdout), mil("inspect", "model").stdout
    assert (facts["classes"], facts["features"], facts["converged"]) == (["0", "1"], ["f1", "f2", "f3", "f4"], True)
    assert sum(facts["kernel_weights"]) == pytest.approx(1) and facts["group_weights"]["telling"] > 0.6
    assert all(part in text for part in ("Convergence", "Kernel weights", "Feature groups", "█"))


def test_inspect_says_on_how_many_bags_each_candidate_was_judged(mil):
    mil("train", saved(toy(60), "data.csv"), "-o", "model", "--grid=gamma=2x,5000x")
    won, dropped = (line.split() for line in mil("inspect", "model").stdout.splitlines() if "gamma=" in line[:8])
    assert (won[:2], won[-1], dropped[:2]) == (["gamma=2x", "60"], "won", ["gamma=5000x", "24"])


def test_inspect_profiles_data_and_warns_of_leaks(mil):
    Path("leaky.csv").write_text(
        "bag,label,x,copy,serial,X.1\n"
        + "".join(f"{b},{b % 2},{b * r % 5},{7 - b % 2},{b},{2 * b + r}\n" for b in range(8) for r in (1, 2))
    )
    result = mil("inspect", "leaky.csv", "--json")
    facts = json.loads(result.stdout)
    assert [facts[name] for name in ("bags", "instances", "features", "classes")] == [8, 16, 4, {"0": 4, "1": 4}]
    assert result.stderr == (
        "warning: leaky.csv: left out of the features: 'copy' (a copy of the label); 'X.1' (a row number); 'serial' "
        "(the bag id). Use --keep-column to keep one, or --ignore-column.\n"
    )


def test_convert_keeps_the_bags(mil):
    mil("convert", TRAIN, "-o", "bags.jsonl")
    assert mil("convert", "bags.jsonl").stdout == mil("convert", TRAIN).stdout != ""


def test_predict_loads_no_solver(sample_model):
    imports = process("predict", TEST, "-m", sample_model, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "numpy" in loaded and not loaded & {"scipy", "osqp", "qpsolvers", "joblib", "rich", "sklearn"}


def test_version_and_completion():
    assert process("--version").stdout == "mil 2.0.0\n"
    asking = {"_MIL_COMPLETE": "complete_bash", "COMP_WORDS": "mil train --min", "COMP_CWORD": "2"}
    assert process(env=asking).stdout.split() == ["--min-score"]


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_help_is_grouped(mil, command):
    lines = mil(command, "--help").stdout.splitlines()
    headings = [line for line in lines if line.endswith(":") and not line.startswith(" ")]
    assert lines[0] == f"Usage: mil {command} [OPTIONS] DATA..."
    assert headings[:3] == ["Arguments:", "Options:", "Input:"] and {"Method:", "Resources:"} < set(headings)
    assert "exact path" not in " ".join(" ".join(lines).split()) and "bag,label," in mil("--help").stdout

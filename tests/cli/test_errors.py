"""Bad input gets one message and exit 2, and loses nothing."""

import sys
from pathlib import Path

import numpy as np
import pytest

from milcli.qp import decomposition
from milcli.training import train
from tests.helpers import TEST, TRAIN, saved, toy

GOOD = "bag,label,a,b\nm1,1,1,2\nm2,0,3,4\n"


def one_error(result):
    assert result.stdout == "" and result.stderr.count("\n") == 1 and result.stderr.startswith("error: ")
    return result.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bag,label,a\nm1,1,1\nm2,1,2\n", ["only one class"]),
        (GOOD + "m1,0,5,6\n", ["line 4", "'m1'", "--row-labels"]),
        (GOOD + "m3,0,5\n", ["line 4"]),
        (GOOD + "m3,0,5,six\n", ["line 4", "'six'"]),
        ("", ["empty"]),
        ("bag,label,a\nm1,cat,1\nm2,dog,2\n", ["--positive-label"]),
        ("bag,label,a\n" + "".join(f"{n},{n}.5,{n % 7}\n" for n in range(30)), ["not classes"]),
    ],
)
def test_bad_training_data(mil, text, words):
    Path("bad.csv").write_text(text)
    Path("model").write_text("the old model")
    message = one_error(mil("train", "bad.csv", "-o", "model", code=2))
    assert all(word in message for word in ["bad.csv", *words])
    assert Path("model").read_text() == "the old model" and len(list(Path().iterdir())) == 2


def test_missing_features_at_predict_time(mil, sample_model):
    Path("new.csv").write_text(TEST.read_text().replace("pixel_3_3", "other"))
    Path("out.csv").write_text("earlier scores")
    message = one_error(mil("predict", "new.csv", "-m", sample_model, "-o", "out.csv", code=2))
    assert "new.csv, line 1" in message and "'pixel_3_3'" in message
    assert Path("out.csv").read_text() == "earlier scores"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--method svm", "one of auto, smile"),
        ("--method smile --strategy bag", "--strategy is not used by smile"),
        ("--method mkmi-svm --c2 1", "--c2 is not used by mkmi-svm"),
        ("--method auto -C 1", "-C is not used by auto"),
        ("--method embedding --multiclass joint", "use --method smile"),
        ("--multiclass joint", "three or more"),
        ("--prune", "only with --multiclass joint"),
        ("--kernel linear --gamma 1", "--gamma is not used"),
        ("--degree 2", "only with --kernel poly"),
        ("-C 0", "above 0"),
        ("-C nan", "above 0"),
        ("--gamma wide", "--gamma cannot be 'wide'"),
        ("--seed -1", "whole number"),
        ("--jobs 0", "--jobs cannot be"),
        ("--memory 500", "with its unit"),
        ("--path low-rank --memory 1K", "Raise --memory"),
        ("--solver nonesuch", "decomposition, "),
        ("--positive-label 2", "the labels are '0' and '1'"),
        ("--grid seed=1,2", "a name that smile can tune"),
        ("--grid C=1,zero", "-C cannot be 'zero'"),
        ("--tune -C 1 --gamma 1", "nothing to choose"),
        ("--method mkmi-svm --bank sigmoid", "--bank cannot be"),
        ("--method mkmi-svm --feature-group a=none*", "matches no feature"),
        ("--min-score 85", "a fraction of 1"),
        ("--metric auc", "used only with"),
    ],
)
def test_bad_options(mil, flags, words):
    assert words in one_error(mil("train", TRAIN, "-o", "model", *flags.split(), code=2))


def test_evaluate_refuses_what_does_not_apply(mil, sample_model):
    assert "--folds is for cross-validation" in one_error(
        mil("evaluate", TEST, "-m", sample_model, "--folds=3", code=2)
    )
    mil("train", saved(toy(), "data.csv"), "-o", "model")
    assert "the label '2'" in mil("evaluate", saved(toy(9, 3), "new.csv"), "-m", "model", code=2).stderr


def test_symmetric_methods_need_no_positive_label(mil):
    saved(toy().with_columns(label=np.array(["dog", "cat"] * 20, object)), "pets.csv")
    mil("train", "pets.csv", "-o", "model", "--method=set-kernel")
    assert "dog (positive), cat" in mil("inspect", "model").stdout
    mil("train", "pets.csv", "-o", "model", "--positive-label=CAT")
    assert "cat (positive), dog" in mil("inspect", "model").stdout


@pytest.mark.parametrize("output", ["absent/model", ".", "data.csv", "./data.csv", "link", "hard", "data.csv/model"])
def test_a_bad_output_fails_before_any_training(mil, monkeypatch, output):
    monkeypatch.setattr(train, "train", lambda *_, **__: pytest.fail("it trained"))
    Path("data.csv").write_text(GOOD)
    Path("link").symlink_to("data.csv")
    Path("hard").hardlink_to("data.csv")
    assert output in one_error(mil("train", "data.csv", "-o", output, code=2))
    assert Path("data.csv").read_text() == GOOD


def test_no_command_overwrites_its_input(mil, sample_model):
    Path("data.csv").write_text(GOOD)
    for line in (
        ["predict", TEST, "-m", sample_model, "-o", sample_model],
        ["convert", "data.csv", "-o", "data.csv"],
        ["evaluate", "data.csv", "--predictions", "data.csv"],
        ["inspect", "data.csv", "--report", "data.csv"],
        ["train", TRAIN, "--holdout", "data.csv", "-o", "data.csv"],
    ):
        assert "would be lost" in one_error(mil(*line, code=2))


def test_an_unconverged_solve_is_exit_1_and_no_model(mil, monkeypatch):
    monkeypatch.setattr(decomposition, "MAX_STEPS", 2)
    assert "not converged" in one_error(mil("train", TRAIN, "-o", "model", code=1))
    assert not Path("model").exists()


@pytest.mark.parametrize(("module", "flag", "extra"), [("distributed", "--scheduler=a", "dask")])
def test_a_missing_extra_says_how_to_install_it(mil, monkeypatch, module, flag, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{extra}]'" in one_error(mil("evaluate", TRAIN, flag, code=2))


def test_an_output_cannot_become_a_bag_of_an_input_folder(mil):
    Path("bags").mkdir()
    np.save("bags/one.npy", np.eye(2))
    assert "read as data" in one_error(mil("convert", "bags", "-o", "bags/all.csv", code=2))
    mil("convert", "bags", "-o", "bags/all.jsonl.gz")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train -o new --seed 18446744073709551615", "--seed cannot be"),
        ("train -o new --method set-kernel --gamma 1e300", "--gamma"),
        ("train -o new --threshold 2", "--threshold cannot be"),
        ("train -o new --threshold f1 --no-calibrate", "needs --calibrate"),
        ("train -o new --like absent", "absent: the model cannot be read"),
        ("train -o new --holdout absent.csv", "absent.csv"),
        ("train -o /dev/stdout --json", "standard output"),
        ("evaluate --splits absent.csv", "absent.csv"),
        ("evaluate --splits a.csv --holdout b.csv", "Drop one"),
        ("evaluate --holdout b.csv --folds 3", "Drop one"),
        ("evaluate --report -", "Standard output is for the results"),
        ("predict -m MODEL --threshold f1", "probability between 0 and 1"),
        ("predict -m MODEL --format xml", "--format cannot be"),
        ("predict -m MODEL --summary -", "cannot hold both"),
        ("predict -m MODEL --summary out -o out", "would be lost"),
        ("explain -m absent", "absent: the model cannot be read"),
    ],
)
def test_bad_usage_of_each_command(mil, sample_model, line, words):
    command, *flags = line.replace("MODEL", str(sample_model)).split()
    assert words in one_error(mil(command, TEST, *flags, code=2))

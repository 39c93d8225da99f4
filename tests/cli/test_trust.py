"""The plain command gives the right result or none, and loses and exposes nothing."""

import hashlib
import json
import os
import signal
import stat
import subprocess
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from tests.helpers import MIL, TEST, rows_of, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

QUICK = "--method=set-kernel"
RANDOM = np.random.default_rng(0)
# 60 bags of noise with 4 rows each, sorted by label.
NOISE = pd.DataFrame(RANDOM.standard_normal((240, 3)).round(3), columns=list("abc")).assign(
    bag=[f"b{row // 4}" for row in range(240)], label=np.arange(240) // 120
)
ROW, BAG = np.arange(240), np.arange(240) // 4
LEAKS = {
    "outcome": (NOISE.label, "a copy of the label"),
    "flipped": (7 - 2.5 * NOISE.label, "a copy of the label"),
    "verdict": (NOISE.label.map({0: "benign", 1: "malignant"}), "a copy of the label"),
    "n": (ROW + 1, "a row number"),
    "steps": (1000 + 7 * ROW, "a row number"),
    "ticket": (np.cumsum(RANDOM.integers(1, 50, 240)), "a row number"),
    "visit": (BAG, "the bag id"),
    "AccountID": (np.cumsum(RANDOM.integers(1, 50, 60))[BAG], "an id"),
    "trans_id": (RANDOM.permutation(10_000)[:240], "an id"),
}


def evaluated(mil, *line):
    printed = json.loads(mil("evaluate", *line, "--json").stdout)
    return printed["results"][0] | {"warnings": " ".join(printed["warnings"])}


def written(frame, path="data.csv"):
    frame.to_csv(path, index=False)
    return path


def witnessed(count, seed, gap=5, every=2):
    """Bags of four rows. One in `every` is positive, and its first row lies `gap` out."""
    bag = np.arange(count).repeat(4)
    frame = pd.DataFrame(np.random.default_rng(seed).standard_normal((len(bag), 3)).round(3), columns=list("abc"))
    frame = frame.assign(bag=[f"s{seed}-{each}" for each in bag], label=(bag % every == 0).astype(int))
    return frame.assign(a=frame.a + gap * frame.label * (frame.index % 4 == 0))


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_and_named_unless_it_is_kept(mil, name):
    values, what = LEAKS[name]
    line = [QUICK, "--folds=3"]
    clean, leaky = evaluated(mil, written(NOISE), *line), evaluated(mil, written(NOISE.assign(**{name: values})), *line)
    assert leaky["auc"] == clean["auc"] and f"'{name}' ({what})" in leaky["warnings"]
    trained = json.loads(mil("train", "data.csv", "-o", "model", QUICK, "--keep-column", name, "--json").stdout)
    assert trained["features"] == 4 and "left out" not in str(trained["warnings"])


def test_measurements_that_are_whole_or_very_good_stay(mil):
    good = NOISE.assign(
        cents=RANDOM.permutation(10**6)[:240],
        position=ROW % 4,
        age=RANDOM.integers(20, 90, 60)[BAG],
        store_id=RANDOM.integers(5, size=240),
        marker=NOISE.label * 9 + RANDOM.random(240),
    )
    assert json.loads(mil("train", written(good), "-o", "model", QUICK, "--json").stdout)["features"] == 8


def test_a_row_number_does_not_spoil_the_next_batch(mil):
    for name, seed in (("data.csv", 0), ("next.csv", 1)):
        frame = witnessed(100, seed).sort_values("label", kind="stable")
        written(frame.assign(n=1 + np.arange(len(frame))), name)
    mil("train", "data.csv", "-o", "model", "--method=smile")
    assert evaluated(mil, "next.csv", "-m", "model")["accuracy"] > 0.88


def test_a_test_set_of_training_patients_is_refused(mil):
    table = NOISE.assign(patient=BAG // 2)
    first, second = (written(table[slide == BAG % 2], f"{slide}.csv") for slide in (0, 1))
    written(pd.DataFrame({"bag": NOISE.bag.unique(), "split": ["train", "test"] * 30}), "split.csv")
    mil("train", first, "-o", "model", QUICK)
    for line in (
        [written(table), QUICK, "--splits=split.csv"],
        [first, QUICK, "--holdout", second],
        [second, "-m", "model"],
    ):
        assert "none of the 30 test bags can be counted" in mil("evaluate", *line, code=2).stderr


def test_the_training_data_gets_a_heading_and_the_out_of_fold_figure(mil):
    trained = json.loads(mil("train", written(NOISE), "-o", "model", QUICK, "--json").stdout)
    result = evaluated(mil, "data.csv", "-m", "model")
    assert result["on_training_bags"] and result["out_of_fold"] == trained["out_of_fold"]
    title, head, *_ = mil("evaluate", "data.csv", "-m", "model").stdout.splitlines()
    assert title.startswith("On the training data itself") and "out of fold" in head


def test_warnings_reach_every_reader(mil):
    line = [written(NOISE.assign(outcome=NOISE.label)), QUICK]
    for command in (["train", *line, "-o", "model"], ["evaluate", *line, "--folds=2", "--report=page.html"]):
        result = mil(*command, "--quiet", "--json")
        said = [each.removeprefix("warning: ") for each in result.stderr.splitlines()]
        assert said == json.loads(result.stdout)["warnings"] and "outcome" in said[0]
    assert "a copy of the label" in Path("page.html").read_text()
    for command in (["inspect", "model"], ["explain", "data.csv", "-m", "model"]):
        assert json.loads(mil(*command, "--json").stdout)["warnings"] == []


def test_about_as_many_are_flagged_as_are_positive(mil):
    mil("train", written(witnessed(600, 0, gap=2, every=20)), "-o", "model", QUICK)
    line = ["predict", written(witnessed(1000, 1, gap=2, every=20), "new.csv"), "-m", "model"]
    rows, by_half = rows_of(mil(*line).stdout), rows_of(mil(*line, "--threshold=0.5").stdout)
    positives = pd.read_csv(line[1]).groupby("bag").label.first().sum()
    assert 0.7 < sum(row["prediction"] == "1" for row in rows) / positives < 1.4
    assert [row["probability"] for row in rows] == [row["probability"] for row in by_half]


def test_the_gate_measures_the_auc_by_default(mil):
    training, holdout = (written(witnessed(200, seed, gap=0, every=20), f"{seed}.csv") for seed in (0, 1))
    line = [training, "--holdout", holdout, "--min-score=0.9"]
    assert "AUC (holdout)" in mil("train", *line, "-o", "model", QUICK, code=3).stderr


@pytest.mark.parametrize("method", ["smile", "trees"])
def test_outliers_that_decide_the_label_keep_their_signal(mil, method):
    """Every bag has one amount far above the rest, and in a positive bag it is ten times as far."""
    random, label = np.random.default_rng(0), (np.arange(60) % 2).repeat(40)
    amount = np.where(np.arange(2400) % 40, random.lognormal(4, 0.5, 2400), random.uniform(1, 1.2, 2400) * 1000)
    frame = pd.DataFrame({"bag": np.arange(2400) // 40, "label": label, "hour": random.integers(24, size=2400)})
    frame["amount"] = np.where((amount > 999) & (label == 1), 10 * amount, amount).round(2)
    result = evaluated(mil, written(frame), "--method", method, "--folds=3")
    assert result["auc"] > 0.99


def test_a_slide_with_no_values_gets_no_prediction(mil):
    mil("train", written(NOISE), "-o", "model", QUICK)
    Path("new").mkdir()
    for name, value in {"broken": np.nan, "one": 1.0, "two": 2.0}.items():
        np.save(f"new/{name}.npy", np.full((4, 3), value))
    result = mil("predict", "new", "-m", "model")
    rows = {row.pop("bag"): row for row in rows_of(result.stdout)}
    assert not rows.pop("broken")["score"] and all(all(row.values()) for row in rows.values())
    assert "'broken' has no value at all" in result.stderr


def test_predict_can_fill_a_blank(mil):
    mil("train", written(NOISE), "-o", "model", QUICK)
    new = NOISE.assign(a=NOISE.a[::-1].to_numpy())
    written(new.assign(b=new.b.mask(ROW == 3)), "blank.csv")
    assert "--impute" in mil("predict", "blank.csv", "-m", "model", "--no-impute", code=2).stderr
    filled = mil("predict", written(new.assign(b=new.b.mask(ROW == 3, NOISE.b.mean()))), "-m", "model").stdout
    result = mil("predict", "blank.csv", "-m", "model")
    assert result.stdout == filled and "'b' had no gaps in training" in result.stderr


@pytest.mark.parametrize(("label", "defined"), [(1, "sensitivity"), (0, "specificity")])
def test_one_class_gives_only_the_metrics_that_it_can(mil, sample_model, label, defined):
    table = pd.read_csv(TEST)
    result = evaluated(mil, written(table[table.label == label]), "-m", sample_model)
    assert {name for name, interval in result["intervals"].items() if interval or result[name]} == {"accuracy", defined}


def test_two_sets_of_features_get_the_same_folds_and_a_paired_test(mil):
    telling = NOISE.assign(a=NOISE.a + 1.5 * NOISE.label).sample(frac=1, random_state=0)
    line = [written(telling, "telling.csv"), written(NOISE, "noise.csv"), "--separately", QUICK, "--folds=5"]
    (pair,) = json.loads(mil("evaluate", *line, "--predictions=oof.csv", "--json").stdout)["comparisons"]
    assert (
        (pair["data"], pair["against_data"]) == ("telling.csv", "noise.csv")
        and pair["difference"] > 0.2
        and pair["p_value"] < 0.1
    )
    assert len({(row["bag"], row["fold"]) for row in rows_of(Path("oof.csv").read_text())}) == 60


@pytest.mark.parametrize("name", ["scores.xlsx", "scores.TSV", "scores.csv.zip", "scores.arff.gz"])
def test_no_file_is_named_for_a_format_that_it_is_not_in(mil, sample_model, name):
    for command in (["predict", TEST, "-m", sample_model, "-o", name], ["convert", TEST, "-o", name]):
        assert "End the name in .csv, .jsonl or .parquet" in mil(*command, code=2).stderr
    assert not Path(name).exists()
    mil("convert", TEST, "-o", name, "--format=csv")
    assert Path(name).exists()


@pytest.mark.parametrize("folder", ["parts/site=A", "elsewhere"], ids=["plain", "linked"])
def test_an_input_in_a_subfolder_is_not_overwritten(mil, sample_model, folder):
    Path("parts").mkdir()
    Path(folder).mkdir()
    if folder == "elsewhere":
        Path("parts/site=A").symlink_to("../elsewhere")
    pd.read_csv(TEST).to_parquet(part := Path(folder, "part-0.parquet"))
    before = part.read_bytes()
    mil("predict", "parts", "-m", sample_model, "-o", part, code=2)
    assert part.read_bytes() == before


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_new_output_is_no_more_readable_than_its_input(mil, mode):
    Path(written(NOISE)).chmod(mode)
    mil("train", "data.csv", "-o", "model", QUICK)
    mil("convert", "data.csv", "-o", "copy.jsonl")
    mil("inspect", "model", "--report=page.html")
    assert {stat.S_IMODE(Path(name).stat().st_mode) for name in ("model", "copy.jsonl", "page.html")} == {mode}


def test_an_id_alone_reveals_no_label(mil):
    """Two models whose bags have swapped their ids differ only in digests that also need a row's values."""
    archives = []
    for ids in (100_000 + BAG, 100_059 - BAG):
        mil("train", written(NOISE.assign(bag=ids)), "-o", "model", "--method=trees")
        archives.append(joblib.load("model")["known_bags"])
    one, other = archives
    assert {key for key in one if repr(one[key]) != repr(other[key])} <= {"anchors", "anchored"}
    digests = [int.from_bytes(hashlib.blake2b(b"%d" % bag, digest_size=8).digest(), "little") for bag in ids]
    assert not np.isin(digests, one["anchors"]).any()


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_a_killed_run_leaves_nothing_behind(tmp_path, ending):
    for folder in ("slides", "out", "temporary"):
        (tmp_path / folder).mkdir()
    for slide in range(40):  # so many that it is still writing when the signal comes
        np.save(tmp_path / "slides" / f"{slide}.npy", RANDOM.standard_normal((4000, 100)))
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    run = subprocess.Popen([*MIL, "convert", "slides", "-o", "out/all.csv"], cwd=tmp_path, env=environment)

    def is_writing():
        files = [each for each in Path(f"/proc/{run.pid}/fd").iterdir() if "/out/" in os.path.realpath(each)]
        return any(each.exists() and each.stat().st_size for each in files)

    wait_for(is_writing)
    run.send_signal(ending)
    run.wait(30)
    assert not [*(tmp_path / "out").iterdir(), *(tmp_path / "temporary").iterdir()]


def test_every_command_takes_a_memory_limit(mil, sample_model):
    for line in (
        ["explain", "-m", sample_model],
        ["predict", "-m", sample_model],
        ["evaluate", "-m", sample_model],
        ["convert"],
    ):
        assert mil(*line, TEST, "--memory=100K").stdout == mil(*line, TEST).stdout

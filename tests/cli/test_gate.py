"""Retraining at night: the gate refuses what it cannot vouch for, and passes what is honest."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import milcli
from benchmarks import nights
from milcli.store import archive
from tests.helpers import bags_of, changed, in_groups, joined, labelled, named, process, saved, toy

OLD, FRESH = toy(80, gap=4), toy(80, seed=3, gap=4)
NOISE = toy(seed=2, gap=0)


@pytest.fixture(scope="module")
def old_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "model"
    milcli.SetKernel(C=5).fit(OLD).save(path)
    return path


@pytest.fixture
def retrain(mil, old_model):
    """Trains over a good model. Gives the gate's verdict, and what was said."""
    shutil.copy(old_model, "model")
    saved(toy(60, seed=1, gap=4), "holdout.csv")

    def run(bags, *flags, code):
        before = Path("model").read_bytes()
        data = bags if isinstance(bags, str) else saved(bags, "new.csv")
        result = mil("train", data, "-o", "model", "--like=model", "--json", *flags, code=code)
        summary = json.loads(result.stdout)
        assert (summary["status"], summary["gate"]["passed"]) == (("refused", False) if code else ("saved", True))
        assert not code or (Path("model").read_bytes() == before and "was not saved" in result.stderr)
        return summary["gate"], result.stderr

    return run


def flipped(bags, share):
    chosen = np.random.default_rng(0).random(len(bags)) < share
    return labelled(bags, bags.labels.astype(int) ^ chosen)


def with_rows(bags, change):
    return labelled(bags_of([change(bag) for bag in bags]), bags.labels)


def grown(bags):
    random = np.random.default_rng(0)
    return with_rows(bags, lambda bag: np.vstack([bag, random.standard_normal((len(bag) // 3, 4))]))


@pytest.mark.parametrize(
    "flags",
    [
        ["--holdout=holdout.csv", "--min-score=0.8"],
        ["--holdout=holdout.csv", "--no-worse", "--metric=auc"],
        ["--holdout=holdout.csv", "--min-score=0.8", "--metric=average-precision"],
        ["--min-score=0.8", "--metric=balanced-accuracy", "--folds=3"],
    ],
)
def test_a_bad_model_is_refused_and_a_good_one_passes(retrain, flags):
    retrain(NOISE, *flags, code=3)
    assert retrain(OLD, *flags, code=0)[0]["score"] > 0.8


def test_the_exit_code_reaches_the_shell_and_quiet_success_is_silent(retrain):
    line = ["train", saved(OLD, "old.csv"), "-o", "model", "--like=model", "--holdout=holdout.csv", "--quiet"]
    passed, refused = process(*line), process(*line, "--min-score=1.01")
    assert (passed.returncode, passed.stdout, passed.stderr) == (0, "", "")
    assert (refused.returncode, refused.stderr.count("\n")) == (3, 1)


DAMAGED = {
    "cut short": (OLD[:10], "in 10 bags, where the previous model had 282 in 80"),
    "cut short and repeated": (joined(*[OLD[:10]] * 8), "truncated"),
    "one row a bag": (with_rows(OLD, lambda bag: bag[:1]), "80 different rows in 80 bags"),
    "every row twice": (with_rows(OLD, lambda bag: np.vstack([bag, bag])), "282 of the 564 repeat"),
    "some rows twice": (with_rows(OLD, lambda bag: np.vstack([bag, bag[4:]])), "doubled"),
    "short of a class": (joined(OLD[::2], FRESH[::2], OLD[1:30:2]), "Only 15 bags have the label '1'"),
    "scrambled labels": (flipped(OLD, 0.5), "other labels"),
    "scrambled labels on bags that have grown": (flipped(grown(OLD), 0.5), "other labels"),
    "scrambled labels on new bags": (flipped(FRESH, 0.5), "cannot be learned"),
    "rubbish appended": (joined(OLD, flipped(FRESH, 0.5)), "learned"),
    "other units": (changed(OLD, lambda values: values * [1, 1, 100, 1]), "far from the training data in 'f3'"),
    "smaller units": (changed(OLD, lambda values: values / [1, 1, 100, 1]), "far from the training data in 'f3'"),
    "a column zeroed": (changed(OLD, lambda values: values * [0, 1, 1, 1]), "'f1' is constant"),
    "a column emptied": (changed(OLD, lambda values: values * [np.nan, 1, 1, 1]), "'f1' is empty"),
}
HONEST = {
    "a few more bags": joined(OLD, FRESH[:10]),
    "twice the bags": joined(OLD, FRESH),
    "bags that have grown": grown(OLD),
    "a moved window": joined(OLD[20:], FRESH[:20]),
    "new bags under old ids": FRESH,
    "a world that has changed": changed(FRESH, lambda values: values[:, [1, 0, 2, 3]]),
}


@pytest.mark.parametrize("holdout", [[], ["--holdout=holdout.csv"]])
@pytest.mark.parametrize("fault", DAMAGED)
def test_damaged_data_does_not_replace_the_model(retrain, fault, holdout):
    bags, words = DAMAGED[fault]
    reason = retrain(bags, "--no-worse", "--impute", *holdout, code=3)[0]["reason"]
    assert words in reason and "train once without --no-worse" in reason


def test_swapped_labels_on_new_bags_are_refused(retrain):
    assert "backwards" in retrain(flipped(FRESH, 1), "--no-worse", code=3)[1]
    assert "Chance explains" in retrain(flipped(FRESH, 1), "--no-worse", "--holdout=holdout.csv", code=3)[1]


def test_small_losses_do_not_add_up(mil):
    """Each night's kernel is a little too narrow, by less than chance explains."""
    saved(toy(80, seed=1, gap=2.5), "holdout.csv")
    line = [saved(toy(60, gap=2.5), "data.csv")]
    options = {"output": "model", "method": "set-kernel", "holdout": "holdout.csv", "no_worse": True}
    scores = []
    with pytest.raises(milcli.GateError, match="losses of earlier retrainings"):
        for night in range(40):
            scores.append(milcli.train(*line, gamma=f"{2 * 1.15**night}x", **options)["gate"]["score"])
    assert len(scores) > 5 and max(scores) - scores[-1] < 0.06


def test_a_model_is_judged_against_the_file_that_it_really_replaces(mil, monkeypatch):
    saved(toy(200, seed=1, gap=4), "holdout.csv")
    options = {"output": "model", "method": "set-kernel", "holdout": "holdout.csv", "no_worse": True}
    milcli.train(saved(OLD, "data.csv"), gamma="3000x", **options)
    save = archive.save

    def after_a_better_run(*arguments):
        monkeypatch.setattr(archive, "save", save)
        milcli.train("data.csv", **options)
        save(*arguments)

    monkeypatch.setattr(archive, "save", after_a_better_run)
    with pytest.raises(milcli.GateError, match="Chance explains") as refusal:
        milcli.train("data.csv", gamma="100x", **options)
    assert refusal.value.result["gate"]["old_score"] > 0.98 and milcli.load_model("model").gamma == "auto"


@pytest.mark.parametrize("change", HONEST)
def test_an_honest_retrain_passes(retrain, change):
    assert retrain(HONEST[change], "--no-worse", code=0)[0]["bags"] == len(HONEST[change])


def test_worse_options_are_refused_on_the_same_data(retrain):
    verdict, _ = retrain(OLD, "--no-worse", "--gamma=300x", code=3)
    assert verdict["score"] < verdict["old_score"]


def test_removing_copies_is_no_loss_of_bags(retrain):
    retrain(joined(OLD, OLD), "--min-score=0", code=0)
    assert retrain(OLD, "--no-worse", code=0)[0]["bags"] == 80


EXPORTS = {
    "the same": NOISE,
    "single precision": changed(NOISE, lambda values: values.astype(np.float32).astype(float)),
    "two digits": changed(NOISE, lambda values: values.round(2)),
    "one digit": changed(NOISE, lambda values: values.round(1)),
    "other ids and order": named(NOISE[::-1], "x"),
    "grown": grown(NOISE),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_no_model_gains_from_having_seen_the_bags(mil, retrain, export):
    mil("train", saved(NOISE, "noise.csv"), "-o", "model", "--method=set-kernel", "--gamma=8x", "--no-calibrate")
    verdict, _ = retrain("noise.csv", "--min-score=0.7", "--holdout", saved(EXPORTS[export], "again.csv"), code=3)
    assert (verdict["bags"], verdict["score"]) == (0, None) and "not counted" in verdict["reason"]
    verdict, _ = retrain("again.csv", "--no-worse", code=0)
    assert verdict["old_score"] == pytest.approx(verdict["score"], abs=0.1)


def test_only_the_unseen_part_of_a_holdout_counts(retrain):
    verdict, said = retrain(FRESH, "--holdout", saved(joined(FRESH[:30], OLD[:24]), "mixed.csv"), code=0)
    assert verdict["bags"] == 24 and "30 of its 54 bags are not counted" in said


def test_the_old_models_training_bags_do_not_count_either(retrain):
    assert "not counted" in retrain(FRESH, "--no-worse", "--holdout", saved(OLD, "old.csv"), code=3)[1]


def test_a_holdout_counts_only_its_own_groups(retrain):
    flags = ["--min-score=0.6", "--holdout=patients.csv"]
    saved(in_groups(FRESH), "patients.csv")
    assert retrain(in_groups(OLD), *flags, code=3)[0]["bags"] == 0
    saved(in_groups(FRESH, first=15), "patients.csv")
    assert retrain(in_groups(OLD), *flags, code=0)[0]["bags"] == 60


def test_a_holdout_with_one_label_cannot_compare(retrain):
    assert "one label" in retrain(OLD, "--no-worse", "--holdout", saved(FRESH[::2], "negatives.csv"), code=3)[1]


def test_shuffling_a_rare_label_changes_few_labels_and_is_refused(mil, retrain):
    bags = toy(600, gap=4)
    rare = bags[(bags.labels == "0") | (np.arange(600) < 24)]
    mil("train", saved(rare, "rare.csv"), "-o", "model", "--method=set-kernel", "--no-calibrate")
    shuffled = labelled(rare, np.random.default_rng(0).permutation(rare.labels))
    assert "other labels" in retrain(shuffled, "--no-worse", code=3)[1]


def test_a_few_corrected_labels_pass(retrain):
    retrain(flipped(OLD, 0.04), "--min-score=0", code=0)
    assert retrain(OLD, "--no-worse", code=0)[0]["bags"] == 80


def test_a_merged_patient_is_still_the_same_patient(retrain):
    flags = ["--merge-groups", "--min-score=0.1", "--holdout=later.csv"]
    by_patient = np.argsort(OLD.labels, kind="stable")
    saved(in_groups(named(FRESH[by_patient], "later")), "later.csv")
    assert retrain(in_groups(OLD[by_patient]), *flags, code=3)[0]["bags"] == 0


@pytest.mark.parametrize("flags", [[], ["--holdout=holdout.csv"]])
def test_the_old_model_finds_its_features(retrain, flags):
    Path("capitals.csv").write_text(Path(saved(OLD, "old.csv")).read_text().upper())
    verdict, _ = retrain("capitals.csv", "--no-worse", *flags, code=0)
    assert verdict["old_score"] == verdict["score"]
    verdict, _ = retrain("capitals.csv", "--no-worse", "--ignore-column=f2", *flags, code=3)
    assert verdict["old_score"] is None or verdict["old_score"] > 0.85


def test_the_old_model_copes_with_gaps_that_are_now_allowed(retrain):
    saved(changed(FRESH, lambda values: np.where(values < -2, np.nan, values)), "gaps.csv")
    verdict, _ = retrain(OLD, "--no-worse", "--impute", "--holdout=gaps.csv", code=0)
    assert verdict["old_score"] == verdict["score"] > 0.85


@pytest.mark.parametrize("other", [toy(20, width=3), toy(21, 3)], ids=["features", "classes"])
def test_a_comparison_that_cannot_be_made_names_the_old_model(mil, retrain, other):
    message = mil("train", saved(other, "other.csv"), "-o", "model", "--no-worse", code=2).stderr
    assert "the old" in message and ", model," in message


def test_with_no_old_model_there_is_nothing_to_be_worse_than(mil):
    line = ["train", saved(NOISE, "noise.csv"), "-o", "new", "--method=set-kernel", "--no-worse", "--json"]
    assert json.loads(mil(*line).stdout)["status"] == "saved"


@pytest.mark.filterwarnings("ignore::milcli.MilWarning")
def test_a_week_of_a_banks_exports(shared_data, tmp_path):
    nights.write_nights(tmp_path, seed=0)
    honest, broken = nights.run(tmp_path, "linear")
    assert honest.count("") >= 5 and all(cause in broken[fault] for fault, cause in nights.CAUSES.items())


def test_a_model_of_logarithms_is_judged_by_them(mil):
    bags = toy(120)
    saved(labelled(bags, [np.exp(4 * bag[:, 0].mean()) for bag in bags]), "data.csv")
    line = ["train", "data.csv", "-o", "model", "--method=linear", "--task=regression", "--no-worse", "--json"]
    for _ in range(2):
        verdict = json.loads(mil(*line, "--min-score=0.8").stdout)["gate"]
    assert verdict["metric"] == "log-r2" and verdict["old_score"] > 0.8


def test_the_slides_of_a_holdout_are_not_missed_in_training(mil):
    for number, bag in enumerate(OLD):
        Path(folder := "train" if number < 50 else "test").mkdir(exist_ok=True)
        np.save(f"{folder}/s{number}.npy", bag)
    Path("labels.csv").write_text("slide,label\n" + "".join(f"s{number},{number % 2}\n" for number in range(81)))
    said = mil("train", "train", "--labels=labels.csv", "--holdout=test", "-o", "model", "--method=linear").stderr
    assert "1 of its 81 labelled bags" in said

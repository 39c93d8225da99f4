"""Figures and pictures mean what they say: who is counted, on which scale, and how far a prediction can be trusted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import milcli
from benchmarks.claims import NOISES, coverage_by_fifth, frame_of, null_cohort, planted, tissue
from milcli.api import inputs
from milcli.evaluation.explanation import Explanation
from milcli.evaluation.risk_groups import RiskGroups, curve
from milcli.store import archive
from tests.helpers import ROOT, rows_of

pytestmark = [pytest.mark.filterwarnings("ignore::milcli.MilWarning"), pytest.mark.usefixtures("mil")]
QUICK = {"method": "linear", "jobs": 1}


def predicted(data, **options):
    return pd.DataFrame(milcli.predict(data, model="model", **options)["predictions"])


def strengths(data, **options):
    model = archive.load("model")
    reading = inputs.reading_of({}, options.get("labels"), use_labels="ignored")
    return Explanation.of(model, inputs.read_for(model, [data], reading)).strengths


def test_a_patient_counts_once_in_survival_however_many_slides_and_repeats():
    cohort = null_cohort(np.random.default_rng(0), 30, 4)
    (result,) = milcli.evaluate(cohort, task="survival", folds=3, repeats=2, predictions="p.csv", **QUICK)["results"]
    patients = pd.read_csv("p.csv").query("repeat == 0").groupby("group")[["score", "time", "event"]].mean()
    assert [each["bags"] for each in result["risk_groups"].values()] == [10, 10, 10]
    assert (result["bags"], result["groups"], result["events"]) == (120, 30, patients.event.sum())
    thirds = pd.qcut(patients.score, 3, labels=False)
    statistic, _ = compare_survival(Surv.from_arrays(patients.event == 1, patients.time), thirds)
    assert result["log_rank_p"] == pytest.approx(np.exp(-statistic / 2 / 2))  # halved, for the folds' shared training


def test_classes_are_also_counted_by_patient_but_not_by_hospital():
    cohort = null_cohort(np.random.default_rng(0), 30, 3).drop(columns="time").rename(columns={"event": "label"})
    (result,) = milcli.evaluate(cohort, folds=3, predictions="p.csv", **QUICK)["results"]
    assert np.sum(result["confusion_matrix"]) == 90 and np.sum(result["by_group"]["confusion_matrix"]) == 30
    patients = pd.read_csv("p.csv").assign(logit=lambda p: np.log(p.probability / (1 - p.probability))).groupby("group")
    assert result["by_group"]["auc"] == pytest.approx(roc_auc_score(patients.label.first(), patients.logit.mean()))
    by_hospital = cohort.assign(group=cohort.group.str[-1])
    assert milcli.evaluate(by_hospital, folds=3, **QUICK)["results"][0]["by_group"] is None


def test_the_hazard_ratio_is_coxs_and_the_band_is_greenwoods():
    random = np.random.default_rng(0)
    risks = random.normal(size=90)
    y = np.column_stack([random.exponential(10 * np.exp(-risks)).round() + 1, random.random(90) < 0.7])
    groups = RiskGroups.of(risks, y, np.arange(90), [-0.5, 0.5], cross_validated=False)
    ends = np.abs(risks) > 0.5
    fitted = CoxPHSurvivalAnalysis().fit(1.0 * (risks[ends, None] > 0), Surv.from_arrays(y[ends, 1] == 1, y[ends, 0]))
    assert groups.summary(is_a_test=True)["hazard_ratio"] == pytest.approx(np.exp(fitted.coef_[0]), rel=1e-5)
    _, survival, band = kaplan_meier_estimator(y[:, 1] == 1, y[:, 0], conf_type="log-log")
    found = curve(y)
    assert np.array([found["lower"], found["upper"]])[:, survival > 0] == pytest.approx(band[:, survival > 0], abs=1e-6)
    assert (found["at_risk"][0], sum(found["censored"])) == (90, 90 - y[:, 1].sum())


def prognostic(seed, count=90, shift=0.0):
    """Age alone sets the hazard, and the instances are noise."""
    random, ids = np.random.default_rng(seed), [f"s{seed}-{bag}" for bag in range(count)]
    age = random.normal(shift, 1, count).round(2)
    people = pd.DataFrame({"bag": ids, "age": age, "time": random.exponential(np.exp(-1.5 * age)), "event": 1})
    return frame_of(random.normal(size=(3 * count, 3)), 3, bag=ids), people


def test_covariates_are_credited_and_an_external_cohort_is_cut_as_training_was():
    slides, people = prognostic(0)
    options = {"labels": people, "covariates": "age", "task": "survival", **QUICK}
    facts = milcli.evaluate(slides, folds=3, **options)
    alone = facts["covariates_only"]
    assert alone.keys() == facts["reference"].keys() and alone["c_index"] > 0.75
    assert alone["difference"] == pytest.approx(facts["results"][0]["c_index"] - alone["c_index"])
    assert alone["interval"][0] < 0.005
    milcli.train(slides, output="model", **options)
    slides, people = prognostic(1, 30, shift=2.5)
    facts = milcli.evaluate(slides, labels=people, model="model")
    assert facts["results"][0]["risk_groups"]["high"]["bags"] > 26 and facts["covariates_only"]["c_index"] > 0.7


def test_a_history_is_no_covariate_of_the_users_and_its_rows_keep_their_colours():
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    rows = frame_of(random.normal(size=(360, 2)), 6, bag=np.arange(60), label=labels)
    is_telling = (np.arange(360) % 6 == 2) & (labels.repeat(6) == 1)
    rows["f0"] += 5 * is_telling
    rows["date"] = np.datetime64("2024-01-01") + random.integers(100, size=360)
    assert milcli.evaluate(rows, folds=2, **QUICK)["covariates_only"] is None
    milcli.train(rows, output="model", **QUICK)
    colours = strengths(rows)
    assert np.median(colours[is_telling]) > 0.8 and np.median(np.abs(colours[~is_telling])) < 0.2


def test_a_bag_has_the_same_colours_alone_and_in_company():
    random, labels = np.random.default_rng(0), np.arange(24) % 2
    cohort = frame_of(random.normal(size=(480, 3)), 20, bag=np.arange(24), label=labels)
    cohort["f0"] += 4 * (np.arange(480) % 20 < 3) * labels.repeat(20)
    resection = frame_of(random.normal(size=(20, 3)) + np.outer(np.arange(20) < 16, [4, 0, 0]), 20, bag=[99], label=[1])
    milcli.train(cohort, output="model", **QUICK)
    alone = strengths(resection)
    assert alone == pytest.approx(strengths(pd.concat([cohort, resection]))[-20:]) and np.median(alone[:16]) > 0.7


def test_covariates_do_not_colour_instances():
    random, ids = np.random.default_rng(0), np.arange(80)
    values, stage = random.normal(size=(80, 2)), ids % 2
    people = pd.DataFrame({"bag": ids, "stage": stage, "label": values[:, 0] * (2 * stage - 1) + stage})
    slides = frame_of(values.repeat(2, axis=0) + 0.1 * random.normal(size=(160, 2)), 2, bag=ids)
    milcli.train(slides, labels=people, covariates="stage", task="regression", method="instance-trees", output="model")
    twins = frame_of(np.tile([[1.0, 0], [-1, 0]], (2, 1)), 2, bag=[100, 101])
    found = predicted(twins, labels=pd.DataFrame({"bag": [100, 101], "stage": [0, 1]}), instances=True)
    assert found.evidence[:2].tolist() == found.evidence[2:].tolist() and found.score[0] != found.score[2]


def test_novelty_is_uniform_on_new_patients_and_high_on_another_tissue():
    random = np.random.default_rng(0)
    kinds, others = 0.7 * random.normal(size=(2, 6, 80))
    milcli.train(tissue(random, kinds, "old"), output="model", calibrate=False, **QUICK)
    fresh = tissue(random, kinds, "new")
    novelty = predicted(fresh).novelty
    assert 0.35 < novelty.mean() < 0.65 and predicted(tissue(random, others, "other", 3)).novelty.min() > 0.95
    assert predicted(fresh[:50][::-1]).novelty[0] == novelty[0]


def test_an_older_model_claims_no_novelty_and_no_fixed_scale(mil):
    line = [ROOT / "tests/released/format-3/bags.csv", "-m", ROOT / "tests/released/format-3/linear.joblib"]
    assert {row["novelty"] for row in rows_of(mil("predict", *line).stdout)} == {""}
    mil("explain", *line, "--report=page.html")
    assert "has no scale of its own" in Path("page.html").read_text()


def reviews(count, name):
    random = np.random.default_rng(count)
    things, labels = ["room", "bed", "view", "food", "pool", "desk"], np.arange(count) % 2
    texts = [
        "The {} near the {} was {} all week. We saw the {} and the {}.".format(
            *random.choice(things, 2), ["good", "dirty"][label], *random.choice(things, 2)
        )
        for label in labels
    ]
    ids = [f"{name}{each}" for each in range(count)]
    return pd.DataFrame({"bag": ids, "review": texts, "stars": random.integers(1, 6, count), "label": labels})


def test_a_document_with_no_known_word_is_scored_by_no_command(mil):
    reviews(40, "old").to_csv("train.csv", index=False)
    new = reviews(14, "new")
    new.loc[0, "review"] = "Sehr schönes Zimmer, gerne wieder."
    new.to_csv("new.csv", index=False)
    trained = mil("train", "train.csv", "-o", "model", "--method=linear", "--holdout=new.csv", "--json")
    first, second, *_ = rows_of(mil("predict", "new.csv", "-m", "model").stdout)
    assert (first["prediction"], first["novelty"], second["prediction"]) == ("", "1.0", "1")
    (saved,) = milcli.evaluate("new.csv", model="model")["results"]
    (held_out,) = milcli.evaluate("train.csv", holdout="new.csv", **QUICK)["results"]
    assert saved["bags"] == held_out["bags"] == json.loads(trained.stdout)["gate"]["bags"]
    milcli.evaluate(pd.concat([reviews(40, "old"), new]), folds=2, predictions="p.csv", **QUICK)
    assert len(tested := set(pd.read_csv("p.csv").bag)) == 53 and "new0" not in tested


def test_new_scaffolds_raise_no_alarm_and_water_is_novel():
    def series(*rings):
        tails = ("C", "CC", "CCC", "OC", "F", "Cl", "CO", "C#N", "NC", "C(F)(F)F")
        smiles = [f"{ring}C(=O)Nc1ccc({tail})cc1" for ring in rings for tail in tails]
        return pd.DataFrame({"bag": smiles, "smiles": smiles, "label": [5 + len(each) % 7 / 2 for each in smiles]})

    known = series("c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1")
    milcli.train(known, task="regression", output="model", **QUICK)
    assert not milcli.predict(pd.concat([series("c1ccoc1"), known[:5]]), model="model", summary="s.json")["drift"]
    junk = pd.DataFrame({"bag": [*"abcd"], "smiles": ["O", "CCO", "N", "ClCCl"]})
    found = milcli.predict(junk, model="model")
    assert found["drift"] and min(found["predictions"]["novelty"]) > 0.95


@pytest.mark.parametrize("noise", ["Skewed, with many zeros", "The same, with the top fifth given as >8"])
def test_intervals_cover_every_fifth_and_keep_the_sign(noise):
    random = np.random.default_rng(0)
    (training, _), (fresh, labels) = (planted(random, count, NOISES[noise]) for count in (1000, 3000))
    if ">" in noise:
        training["label"] = np.where(training.label > 8, ">8", training.label.astype(str))
    milcli.train(training, task="regression", output="model", **QUICK)
    found = predicted(fresh)
    assert coverage_by_fifth(found, labels) == pytest.approx([0.9] * 5, abs=0.05) and found.interval_low.min() >= 0
    if ">" in noise:  # a bound taken for a value would keep every prediction under it
        assert np.polyfit(np.log(found.prediction), np.log(labels), 1) == pytest.approx([1, 0], abs=0.12)


def test_logarithms_are_learned_only_where_they_fit():
    frame, _ = planted(np.random.default_rng(0), 150, NOISES["Five orders of magnitude"])
    assert milcli.train(frame, task="regression", output="model", **QUICK)["out_of_fold"]["log_r2"] > 0.4
    assert milcli.inspect("model")["logarithmic"]
    amounts = np.random.default_rng(0).lognormal(0, 2, 150)
    added = pd.DataFrame({"bag": np.arange(150), "a": amounts, "b": amounts[::-1], "label": amounts + amounts[::-1]})
    milcli.train(added, task="regression", output="model", scale="standard", **QUICK)
    assert not milcli.inspect("model")["logarithmic"]


def test_bounds_are_read_in_any_spelling_and_written_back(mil):
    Path("data.csv").write_text("bag;a;label\n1;0,5;> 1000,5\n1;1;>1000,5\n2;2;<=0,1\n3;3;7\n4;1;≥8\n", "utf-8")
    written = rows_of(mil("convert", "data.csv", "--task=regression", "-o", "-", "--format=csv").stdout)
    assert [row["label"] for row in written] == [">1000.5", ">1000.5", "<0.1", "7", ">8"]


def test_grades_have_an_order_probabilities_and_cohens_kappa(mil):
    grades = np.array(["none", "mild", "severe"])
    frame, _ = planted(np.random.default_rng(0), 90, lambda signal, _: grades[np.digitize(signal, [-0.4, 0.5])])
    frame.to_csv("data.csv", index=False)
    line = ["evaluate", "data.csv", "--task=ordinal", "--method=linear", "--folds=2"]
    assert "--grades A,B,C" in mil(*line, code=2).stderr
    assert "'severe' is not among" in mil(*line, "--grades=none,mild", code=2).stderr
    facts = json.loads(mil(*line, "--grades=none,mild,severe", "--json", "--predictions=p.csv").stdout)
    found = pd.read_csv("p.csv", keep_default_na=False)
    kappa = cohen_kappa_score(found.label, found.prediction, labels=grades, weights="quadratic")
    assert facts["results"][0]["quadratic_kappa"] == pytest.approx(kappa) and kappa > 0.6
    chances = found[[f"probability_{grade}" for grade in grades]]
    assert chances.min().min() >= 0 and chances.sum(axis=1).to_numpy() == pytest.approx(1)


def test_in_survival_a_weight_equals_repeats():
    random = np.random.default_rng(0)
    bags, weights = list(random.normal(size=(60, 3, 2))), random.integers(1, 4, 60)
    y = np.column_stack([random.exponential(np.exp(-np.mean(bags, axis=1)[:, 0])), random.random(60) < 0.8])
    rows, model = np.arange(60).repeat(weights), milcli.Linear(task="survival", calibrate=False)
    weighted = model.fit(bags, y, sample_weight=weights).predict(bags)
    repeated = model.fit([bags[row] for row in rows], y[rows]).predict(bags)
    assert weighted - weighted.mean() == pytest.approx(repeated - repeated.mean(), abs=0.03)

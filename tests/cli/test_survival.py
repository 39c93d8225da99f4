"""Time to an event: the mathematics against scikit-survival, and the commands on follow-up as people write it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import milcli
from milcli.targets import Survival
from milcli.targets.survival import concordance, kaplan_meier, log_rank
from tests.helpers import rows_of

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

TASK = ["--task=survival", "--method=linear", "--labels=people.csv"]


def follow_up(risks, random, digits=1):
    """Rounding makes ties."""
    event, end = 10 * random.exponential(np.exp(-risks)), random.uniform(0, 25, len(risks))
    return np.column_stack([np.minimum(event, end).round(digits), event <= end])


@pytest.fixture(params=[0, 6], ids=["ties", "no ties"])
def cohort(request):
    random = np.random.default_rng(0)
    x = random.standard_normal((150, 3)).round(request.param)
    y = follow_up(x @ [1, -0.5, 0], random, request.param)
    return x, y, Surv.from_arrays(y[:, 1] == 1, y[:, 0])


def test_the_c_index_is_harrells(cohort):
    x, y, _ = cohort
    assert concordance(x[:, 0], y) == pytest.approx(concordance_index_censored(y[:, 1] == 1, y[:, 0], x[:, 0])[0])


def test_the_loss_and_its_gradient_lead_to_coxs_fit(cohort):
    (x, y, records), target = cohort, Survival(())

    def loss(weights):
        risks = x @ weights[:, None]
        losses, gradient = target.loss(risks, y, np.ones(len(y)))
        return losses.sum(), x.T @ gradient[:, 0]

    found = optimize.minimize(loss, np.zeros(3), jac=True, tol=1e-10).x
    assert found == pytest.approx(CoxPHSurvivalAnalysis(ties="breslow").fit(x, records).coef_, abs=1e-5)


def test_the_chances_of_surviving_are_breslows(cohort):
    (x, y, records), target = cohort, Survival((), (2.0, 5.0, 10.0))
    risks = target.calibrate(x[:, :1], y, np.ones(len(y)), False)(x[:, :1])
    found = np.transpose(list(target.forecasts(risks, target.fit_forecast(risks, y)).values()))
    curves = CoxPHSurvivalAnalysis().fit(x[:, :1], records).predict_survival_function(x[:, :1])
    assert found == pytest.approx(np.array([curve(target.horizons) for curve in curves]), abs=1e-5)


def test_the_curves_and_the_log_rank_test(cohort):
    x, y, records = cohort
    assert np.array(kaplan_meier(y)) == pytest.approx(np.array(kaplan_meier_estimator(y[:, 1] == 1, y[:, 0])))
    groups = np.digitize(x[:, 1], [-0.4, 0.4])
    assert log_rank(y, groups) == pytest.approx(compare_survival(records, groups)[1])


def write_cohort(count=90, seed=0, name="", shuffled=False):
    """The hazard follows the share of a slide's patches that are tumour. Gives the label table and the true risks."""
    random = np.random.default_rng(seed)
    shares = random.integers(16, size=count) / 30
    patches = random.standard_normal((count, 30, 5))
    patches[..., 0] += 4 * (np.arange(30) / 30 < shares[:, None])
    ids = np.array([f"{name}p{number}" for number in range(count)])
    pd.DataFrame(patches.reshape(-1, 5).round(3), columns=list("abcde")).assign(bag=ids.repeat(30)).to_csv(
        f"{name}patches.csv", index=False
    )
    y = follow_up(6 * (shares - 0.25), random)
    time, event = (random.permutation(y) if shuffled else y).T
    people = pd.DataFrame({"bag": ids, "time": time, "event": event.astype(int)})
    people.to_csv(f"{name}people.csv", index=False)
    return people, shares


def printed(mil, *line, **more):
    return json.loads(mil(*line, "--json", **more).stdout)


@pytest.mark.parametrize(("method", "within"), [("auto", 0.05), ("linear", 0.1), ("attention", 0.1)])
def test_it_comes_near_the_true_risk(mil, method, within):
    write_cohort()
    people, shares = write_cohort(200, seed=1, name="new")
    mil("train", "patches.csv", *TASK, "--method", method, "-o", "model")
    (result,) = printed(mil, "evaluate", "newpatches.csv", "--labels=newpeople.csv", "-m", "model")["results"]
    low, high = result["intervals"]["c_index"]
    assert low < result["c_index"] < high and result["log_rank_p"] < 0.001
    assert result["c_index"] > concordance(shares, people[["time", "event"]].to_numpy()) - within


def test_shuffled_outcomes_are_at_chance(mil):
    write_cohort(200, shuffled=True)
    (result,) = printed(mil, "evaluate", "patches.csv", *TASK, "--folds=3")["results"]
    assert result["c_index"] == pytest.approx(0.5, abs=0.08)


def test_predict_gives_the_risk_and_the_chances_of_surviving(mil):
    write_cohort()
    mil("train", "patches.csv", *TASK, "-o", "model")
    table = pd.DataFrame(rows_of(mil("predict", "patches.csv", "-m", "model").stdout))
    chances = table.filter(like="survival_").to_numpy(float)[table.prediction.astype(float).argsort()]
    assert chances.shape[1] > 1 and (np.diff(chances, axis=0) <= 0).all() and (np.diff(chances, axis=1) < 0).all()
    assert printed(mil, "explain", "patches.csv", "-m", "model")["features"][0]["name"] == "a"


@pytest.mark.parametrize(
    ("name", "no", "yes"),
    [
        ("event", "false", "TRUE"),
        ("vital_status", "Alive", "Dead"),
        ("OS_STATUS", "0:LIVING", "1:DECEASED"),
        ("DFS_STATUS", "0:DiseaseFree", "1:Recurred/Progressed"),
        ("censorship", 1, 0),
        ("censored", "yes", "no"),
    ],
)
def test_events_are_read_as_people_write_them(mil, name, no, yes):
    people, _ = write_cohort(40)
    expected = printed(mil, "train", "patches.csv", *TASK, "-o", "model")["out_of_fold"]
    people.assign(event=people.event.map({0: no, 1: yes})).rename(columns={"event": name}).to_csv(
        "people.csv", index=False
    )
    assert printed(mil, "train", "patches.csv", *TASK, "--event-column", name, "-o", "model")["out_of_fold"] == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"time": lambda people: people.time.mask(people.index == 3, -2)}, "the time is '-2'"),
        ({"event": 0}, "no bag has had the event"),
        ({"event": lambda people: people.event + 1}, "which of '1', '2' in 'event'"),
        ({"event": lambda people: people.event.map({0: "A", 1: "B"})}, "means that the event happened?"),
    ],
)
def test_bad_follow_up_gets_one_clear_error(mil, change, words):
    write_cohort(20)[0].assign(**change).to_csv("people.csv", index=False)
    (error,) = mil("train", "patches.csv", *TASK, "-o", "model", code=2).stderr.splitlines()
    assert words in error


def test_a_regression_on_censored_times_is_refused(mil):
    people = write_cohort(20)[0].rename(columns={"time": "survival_months", "event": "censorship"})
    people.to_csv("people.csv", index=False)
    line = ["patches.csv", "--labels=people.csv", "--label-column=survival_months", "--task=regression", "-o", "model"]
    assert "--task survival" in mil("train", *line, code=2).stderr
    assert (
        "cannot serve --task survival" in mil("train", "patches.csv", *TASK, "--method=smile", "-o", "m", code=2).stderr
    )


def test_the_gate_splits_and_merged_groups(mil):
    people, _ = write_cohort()
    line = ["train", "patches.csv", *TASK, "-o", "model", "--no-worse"]
    assert printed(mil, *line)["gate"]["metric"] == "c-index"
    Path("folds.csv").write_text("bag,fold\n" + "".join(f"p{bag},{bag % 3}\n" for bag in range(90)))
    assert printed(mil, "evaluate", "patches.csv", *TASK, "--splits=folds.csv")["folds"] == 3
    write_cohort(shuffled=True)
    assert "other labels" in mil(*line, code=3).stderr
    people.iloc[np.arange(90) // 2 * 2].assign(bag=people.bag.to_numpy(), patient=np.arange(90) // 2).to_csv(
        "people.csv", index=False
    )
    assert printed(mil, "train", "patches.csv", *TASK, "--merge-groups", "-o", "merged")["bags"] == 45


def test_python_takes_pairs_frames_and_records(mil):
    people, _ = write_cohort(40)
    bags, pairs = list(milcli.read_bags("patches.csv")), people[["time", "event"]].to_numpy()
    forms = pairs, people[["event", "time"]], Surv.from_arrays(pairs[:, 1] == 1, pairs[:, 0])
    models = [milcli.Linear(task="survival").fit(bags, y) for y in forms]
    assert len({tuple(model.predict(bags)) for model in models}) == 1
    assert models[0].score(bags, pairs) == concordance(models[0].predict(bags), pairs) > 0.6
    assert all(0 < chances.min() < chances.max() < 1 for chances in models[0].predict_survival(bags).values())

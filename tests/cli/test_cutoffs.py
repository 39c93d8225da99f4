"""Dated rows: a bag is an id at a cutoff, and nothing from after the cutoff counts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import milcli
from benchmarks import weeks
from milcli.store import archive
from sample_data.make_shop import HORIZON, OPENED, orders_of, snapshot
from tests.helpers import rows_of

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

QUICK = "--method=linear"
DAY = pd.Timedelta(days=1)
CUTOFF = OPENED + 200 * DAY
ORDERS = orders_of(120, seed=1)
LABELS = snapshot(ORDERS, CUTOFF)


def written(**frames):
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv", index=False)


def evaluated(mil, *line):
    return json.loads(mil("evaluate", *line, "--json").stdout)["results"][0]


def invoices(count=60):
    """Random labels. Only those with the label 1 pay their last invoice, after the cutoff."""
    random = np.random.default_rng(0)
    labels = pd.DataFrame({"bag": [f"c{n}" for n in range(count)], "cutoff": CUTOFF, "label": np.arange(count) % 2})
    rows = labels[["bag"]].loc[labels.index.repeat(4)].reset_index(drop=True)
    is_last = rows.index % 4 == 3
    rows["issued"] = CUTOFF - np.where(is_last, 5, random.integers(40, 150, len(rows))) * DAY
    rows["amount"] = random.lognormal(3, 1, len(rows)).round(2)
    rows["paid"] = (rows.issued + random.integers(10, 30, len(rows)) * DAY).mask(is_last & (rows.index // 4 % 2 == 0))
    return rows, labels


def scores_after_training(rows, labels, path):
    milcli.train(rows, labels=labels, output=path, method="linear")
    return archive.load(str(path)).record.training.digest, milcli.predict(rows, labels=labels, model=path)[
        "predictions"
    ]


@pytest.fixture(scope="module")
def as_known(tmp_path_factory):
    rows, labels = invoices()
    rows = rows.assign(paid=rows.paid.mask(rows.paid > CUTOFF))
    labels = pd.concat([labels, pd.DataFrame({"bag": ["new0", "new1"], "cutoff": CUTOFF, "label": [0, 1]})])
    return rows, labels, scores_after_training(rows, labels, tmp_path_factory.mktemp("known") / "model")


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 1000), added=st.integers(1, 400), paid=st.floats(0, 1))
def test_nothing_after_the_cutoff_changes_the_model_or_a_score(as_known, tmp_path, seed, added, paid):
    (rows, labels, expected), random = as_known, np.random.default_rng(seed)
    issued = CUTOFF + random.integers(1, 300, added) * DAY
    later = {"bag": random.choice([*labels.bag, "stranger"], added), "issued": issued}
    later |= {"amount": random.normal(0, 1e6, added), "paid": issued + random.integers(0, 30, added) * DAY}
    is_paid_later = rows.paid.isna() & (random.random(len(rows)) < paid)
    changed = pd.concat([rows.assign(paid=rows.paid.mask(is_paid_later, CUTOFF + DAY)), pd.DataFrame(later)])
    assert scores_after_training(changed, labels, tmp_path / "model") == expected


def test_later_dates_stay_if_they_are_known_in_advance(mil):
    rows, labels = invoices()
    written(rows=rows, labels=labels)
    line = ["rows.csv", "--labels=labels.csv", QUICK, "--folds=3"]
    assert evaluated(mil, *line)["auc"] < 0.7
    assert evaluated(mil, *line, "--keep-column=paid")["auc"] > 0.95


@pytest.mark.parametrize("flags", [["--ignore-column=date"], []])
def test_a_cutoff_that_cannot_be_applied_is_refused(mil, flags):
    written(rows=ORDERS if flags else ORDERS.assign(date=(ORDERS.date - OPENED).dt.days), labels=LABELS)
    said = mil("train", "rows.csv", "--labels=labels.csv", "-o", "model", QUICK, *flags, code=2).stderr
    assert "cannot be applied" in said and "--date-column" in said


def test_a_date_among_the_rows_dates_is_the_cutoff_or_is_asked_about(mil):
    line = ["train", "rows.csv", "--labels=labels.csv", "--label-column=churned", "-o", "model", QUICK, "--json"]
    written(rows=ORDERS, labels=LABELS.rename(columns={"cutoff": "snapshot_date"}))
    assert json.loads(mil(*line).stdout)["late_rows"] > 100
    written(labels=LABELS.rename(columns={"cutoff": "reviewed"}))
    assert "--cutoff-column reviewed" in mil(*line, code=2).stderr
    written(labels=LABELS.assign(cutoff=pd.Timestamp("1980-05-17")).rename(columns={"cutoff": "born"}))
    assert json.loads(mil(*line, "--labelled-only").stdout)["late_rows"] == 0


def test_one_cutoff_for_all_equals_a_column_of_it(mil):
    written(rows=ORDERS, labels=LABELS, bare=LABELS.drop(columns="cutoff"))
    typed = ["--labels=bare.csv", f"--cutoff={CUTOFF:%Y-%m-%d}"]
    facts = json.loads(mil("train", "rows.csv", *typed, "-o", "one", QUICK, "--json").stdout)
    mil("train", "rows.csv", "--labels=labels.csv", "-o", "other", QUICK)
    assert "cutoff" not in [each["name"] for each in facts["schema"]]
    assert len({mil("predict", "rows.csv", *typed, "-m", model).stdout for model in ("one", "other")}) == 1
    assert "--cutoff" in mil("predict", "rows.csv", "-m", "one", code=2).stderr


def test_every_bag_of_the_table_is_scored_and_names_its_own_row(mil):
    labels = pd.concat([LABELS, pd.DataFrame({"customer_id": ["dormant"], "cutoff": CUTOFF, "churned": 1})])
    written(rows=ORDERS.sample(frac=1, random_state=0), labels=labels)
    assert json.loads(mil("train", "rows.csv", "--labels=labels.csv", "-o", "m", QUICK, "--json").stdout)["empty_bags"]
    *rows, dormant = rows_of(mil("predict", "rows.csv", "--labels=labels.csv", "-m", "m").stdout)
    assert [row["bag"] for row in rows] == list(LABELS.customer_id)
    assert dormant["probability"] and not dormant["key_instance"]
    named = ORDERS.set_index("order_id").loc[[int(row["key_instance"]) for row in rows]]
    assert list(named.customer_id) == list(LABELS.customer_id) and (named.date <= CUTOFF).all()


def test_files_that_share_a_label_table_keep_their_own_ids(mil):
    is_held_out = ORDERS.customer_id >= "c080"
    held_out = (LABELS.customer_id >= "c080").sum()
    written(rows=ORDERS[~is_held_out], holdout=ORDERS[is_held_out], labels=LABELS)
    line = ["rows.csv", "--labels=labels.csv", "--holdout=holdout.csv", QUICK]
    facts = json.loads(mil("train", *line, "-o", "model", "--json").stdout)
    assert (facts["bags"], facts["gate"]["bags"], facts["warnings"]) == (len(LABELS) - held_out, held_out, [])
    assert evaluated(mil, *line)["bags"] == held_out
    assert evaluated(mil, "holdout.csv", "--labels=labels.csv", "-m", "model")["bags"] == held_out


def test_a_backtest_cannot_learn_an_ids_label_from_its_other_cutoffs(mil):
    """Each customer has one random label throughout, and a usual amount by which it can be recognised."""
    labels = pd.concat([snapshot(ORDERS, CUTOFF + week * 7 * DAY) for week in range(4)])
    labels["churned"] = labels.customer_id.str[-1].astype(int) % 2
    written(rows=ORDERS, labels=labels)
    line = ["rows.csv", "--labels=labels.csv", "--method=trees", "--folds=2", "--predictions=tested.csv", "--json"]
    (result,) = json.loads(mil("evaluate", *line).stdout)["results"]
    latest = labels[labels.cutoff == labels.cutoff.max()]
    assert result["auc"] < 0.7 and result["backtest_from"].startswith(f"{latest.cutoff.max():%Y-%m-%d}")
    assert [row["bag"] for row in rows_of(Path("tested.csv").read_text())] == list(latest.customer_id)


def test_a_known_id_counts_at_a_later_cutoff_and_longer_histories_are_no_drift(mil):
    later = snapshot(ORDERS, CUTOFF + 4 * HORIZON)
    written(rows=ORDERS, labels=LABELS, later=later, both=pd.concat([LABELS, later]))
    mil("train", "rows.csv", "--labels=labels.csv", "-o", "model", QUICK)
    assert evaluated(mil, "rows.csv", "--labels=later.csv", "-m", "model")["bags"] == len(later)
    assert evaluated(mil, "rows.csv", "--labels=both.csv", "-m", "model")["bags"] == len(later)
    assert not mil("predict", "rows.csv", "--labels=later.csv", "-m", "model", "--fail-on-drift").stderr
    assert "cutoff" in rows_of(mil("predict", "rows.csv", "--labels=both.csv", "-m", "model").stdout)[0]


def test_the_gate_saves_a_valid_week_and_refuses_shuffled_labels(tmp_path):
    orders, model = orders_of(250, seed=0), tmp_path / "model"
    rows, labels = weeks.export(orders, 0, snapshots=1)
    milcli.train(rows, labels=labels, output=model, method="linear")
    assert "labels" in weeks.refusal(*next(weeks.broken(*weeks.export(orders, 1, snapshots=1))), model)
    assert not weeks.refusal(*weeks.export(orders, 1, snapshots=1), model)


@pytest.mark.parametrize("signal", ["hour", "recency", "trend", "birth"])
def test_what_dates_say_is_learned(mil, signal):
    random, label = np.random.default_rng(0), (np.arange(60) % 2).repeat(5)
    days = np.sort(random.integers(0, 100, (60, 5))).ravel()
    rows = pd.DataFrame({"bag": np.arange(60).repeat(5), "label": label, "amount": random.normal(size=300)})
    rows["date"] = OPENED + days * DAY + pd.to_timedelta(random.integers(9, 18, 300), "h")
    if signal == "hour":
        rows["date"] -= pd.to_timedelta(9 * label, "h")
    elif signal == "recency":
        rows["date"] += 90 * label * DAY
    elif signal == "trend":
        rows["amount"] += np.tile([-4, -2, 0, 2, 4], 60) * (2 * label - 1)
    else:
        rows["born"] = pd.Timestamp("1950-01-01") + (9000 * label + random.integers(0, 9000, 60).repeat(5)) * DAY
    written(rows=rows.sample(frac=1, random_state=0))
    result = json.loads(mil("train", "rows.csv", "-o", "model", QUICK, "--cutoff=2024-12-31", "--json").stdout)
    assert result["out_of_fold"]["auc"] > 0.9
    assert signal != "trend" or not result["warnings"]


def test_an_export_that_ends_long_before_the_cutoff_is_noticed(mil):
    later = CUTOFF + HORIZON
    written(rows=ORDERS, labels=LABELS, later=snapshot(ORDERS, later), old=ORDERS[ORDERS.date < later - 21 * DAY])
    written(both=pd.concat([LABELS, snapshot(ORDERS, later)]))
    mil("train", "rows.csv", "--labels=labels.csv", "-o", "model", QUICK)
    scoring = mil("predict", "old.csv", "--labels=later.csv", "-m", "model", "--fail-on-drift", code=3)
    retraining = mil("train", "old.csv", "--labels=both.csv", "-o", "model", QUICK, "--no-worse", code=3)
    assert "out of date" in scoring.stderr and "out of date" in retraining.stderr


def test_an_export_with_names_of_its_own_needs_no_flag(mil):
    hours = pd.to_timedelta(ORDERS.index % 24, "h")
    rows = ORDERS.assign(date=ORDERS.date + hours, paid_on=ORDERS.date + ORDERS.index % 5 * DAY)
    labels = LABELS.rename(columns={"cutoff": "as_of"})
    written(rows=rows.rename(columns={"order_id": "invoice_no"}), labels=labels, today=LABELS[["customer_id"]])
    facts = json.loads(mil("train", "rows.csv", "--labels=labels.csv", "-o", "model", QUICK, "--json").stdout)
    roles = {each["name"]: each["role"] for each in facts["schema"]}
    assert [roles[name] for name in ("invoice_no", "date", "as_of", "churned")] == [
        "instance",
        "date",
        "cutoff",
        "label",
    ]
    assert not facts["warnings"]
    inspected = mil("inspect", "rows.csv", "--labels=today.csv", "--cutoff=2024-07-01", "--json")
    assert json.loads(inspected.stdout)["bags"] == len(LABELS)

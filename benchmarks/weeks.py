"""The quality gate on a weekly job with moving cutoffs: how many valid weeks it saves, and which faults it refuses."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import milcli
from benchmarks import nights
from benchmarks.common import table
from sample_data.make_shop import HORIZON, OPENED, orders_of, snapshot

SEEDS, WEEKS, CUSTOMERS = 5, 6, 600
WEEK = pd.Timedelta(days=7)
FIRST_RUN = OPENED + 40 * WEEK
JOBS = {"The latest snapshot": 1, "The last three snapshots": 3}


def export(orders, week, snapshots):
    """The orders up to the day of that week's run, and the snapshots whose labels are known by then."""
    today = FIRST_RUN + week * WEEK
    labels = pd.concat([snapshot(orders, today - HORIZON - earlier * WEEK) for earlier in range(snapshots)])
    return orders[orders.date <= today], labels


def broken(orders, labels):
    shuffled = labels.assign(churned=np.random.default_rng(0).permutation(labels.churned))
    yield orders, shuffled
    yield orders, labels.assign(churned=1 - labels.churned)
    yield orders.assign(amount=100 * orders.amount), labels
    yield pd.concat([orders, orders]), labels
    yield orders[: len(orders) // 2], labels


def refusal(orders, labels, model):
    return nights.refusal(orders, model, labels=labels)


def run(orders, snapshots, method, folder):
    """The refusals of the valid weeks, and those of the broken exports. "" is no refusal."""
    model, (rows, labels) = folder / "model", export(orders, 0, snapshots)
    milcli.train(rows, labels=labels, output=model, method=method, no_worse=True)
    faults = [refusal(*each, shutil.copy(model, folder / "copy")) for each in broken(*export(orders, 1, snapshots))]
    return [refusal(*export(orders, week, snapshots), model) for week in range(1, WEEKS + 1)], faults


def main(method="linear"):
    warnings.simplefilter("ignore", milcli.MilWarning)
    rows = []
    for job, snapshots in JOBS.items():
        saved, refused = [], []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as folder:
                valid, faults = run(orders_of(CUSTOMERS, seed), snapshots, method, Path(folder))
            saved += [not reason for reason in valid]
            refused += map(bool, faults)
            for reason in filter(None, valid):
                print(f"{job}, seed {seed}: {reason}", file=sys.stderr)
        rows.append([job, f"{sum(saved)} of {len(saved)}", f"{sum(refused)} of {len(refused)}"])
    table(f"The gate on a weekly job: {method}", ["Trained on", "Valid weeks saved", "Broken exports refused"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

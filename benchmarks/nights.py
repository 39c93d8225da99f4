"""The quality gate on a bank's nightly exports: how many valid exports it saves, and whether it names each fault."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import milcli
from benchmarks.common import available, path_of, table

BANK = "native/bank.csv.gz"
SEEDS = 5
CAUSES = {
    "shuffled_labels": "other labels",
    "lost_labels": "other labels",
    "cents": "'amount'",
    "zeros": "is constant",
    "doubled_rows": "doubled",
    "truncated": "truncated",
}


def write_nights(folder, seed):
    """Seven nights that grow by 50 customers, a holdout of the others, and the fourth night with each fault."""
    random = np.random.default_rng(seed)
    bank = pd.read_csv(path_of(BANK)).rename(columns={"customer_id": "bag", "trans_id": "instance"})
    customers = random.permutation(bank.bag.unique())
    tables = {f"night{night}": bank[bank.bag.isin(customers[: 600 + 50 * night])] for night in range(7)}
    good = tables["night3"]
    labels = good.groupby("bag").label.first()
    tables |= {
        "holdout": bank[bank.bag.isin(customers[900:])],
        "shuffled_labels": good.assign(label=good.bag.map(pd.Series(random.permutation(labels), labels.index))),
        "lost_labels": good.assign(label=good.bag.map(labels * (random.random(len(labels)) < 0.5))),
        "cents": good.assign(amount=100 * good.amount, balance=100 * good.balance),
        "zeros": good.assign(amount=0, balance=0),
        "doubled_rows": pd.concat([good, good]),
        "truncated": good[: len(good) // 3],
    }
    for name, export in tables.items():
        export.to_csv(folder / f"{name}.csv", index=False)


def refusal(data, model, **options):
    try:
        milcli.train(data, output=model, like=model, no_worse=True, **options)
    except milcli.GateError as error:
        return str(error)
    return ""


def run(folder, method):
    """The refusals of the six valid exports, and those of the broken exports by their faults. "" is no refusal."""
    model, copy, holdout = folder / "model", folder / "copy", folder / "holdout.csv"
    milcli.train(folder / "night0.csv", output=model, method=method)
    valid, broken = [], {}
    for night in range(1, 7):
        valid.append(refusal(folder / f"night{night}.csv", model, holdout=holdout))
        for fault in CAUSES if night == 2 else ():
            broken[fault] = refusal(folder / f"{fault}.csv", shutil.copy(model, copy), holdout=holdout)
    return valid, broken


def main():
    warnings.simplefilter("ignore", milcli.MilWarning)
    rows = []
    for method in ("smile", "trees"):
        saved, named = [], []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as folder:
                write_nights(Path(folder), seed)
                valid, broken = run(Path(folder), method)
            saved += [not reason for reason in valid]
            named += [CAUSES[fault] in reason for fault, reason in broken.items()]
            for reason in filter(None, valid):
                print(f"{method}, seed {seed}: {reason}", file=sys.stderr)
        rows.append([method, f"{sum(saved)} of {len(saved)}", f"{sum(named)} of {len(named)}"])
    table("The gate", ["Method", "Valid exports saved", "Broken exports refused with their cause"], rows)


if __name__ == "__main__" and available([BANK]):
    main()

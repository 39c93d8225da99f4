"""Whether thresholds, intervals and drift alarms keep their word, on planted data with 10% positives."""

import json

import numpy as np

from benchmarks import planted
from benchmarks.commands import evaluated, mil
from benchmarks.common import OUT, kept, run_parts, table

SEEDS = range(20, 40)  # Seeds 0 to 19 served to design the intervals, so they cannot test them.
MODEL, SUMMARY = OUT / "decisions.joblib", OUT / "decisions.json"


def _bags(count, seed):
    """The witnesses lie nearer than usual, so that no threshold is perfect."""
    return planted.file(10 * count, seed, bag_size=10, every=10, distance=3.0)


@kept
def one_seed(seed):
    training, batch, population = _bags(600, seed), _bags(300, 100 + seed), _bags(10_000, 999)
    mil("train", training, "-o", MODEL, "--method=smile", "--threshold", "sensitivity=0.95")
    truth = evaluated(population, "-m", MODEL)
    mil("predict", batch, "-m", MODEL, "--summary", SUMMARY)
    intervals = [
        evaluated(training, "--method=smile", "--folds=5")["intervals"]["auc"],
        evaluated(batch, "-m", MODEL)["intervals"]["auc"],
    ]
    covered = [low <= truth["auc"] <= high for low, high in intervals]
    return [truth["auc"], truth["sensitivity"], *covered, json.loads(SUMMARY.read_text())["drift"]]


def promises():
    results = np.array([one_seed(seed) for seed in SEEDS], float)
    means, counts = results[:, :2].mean(axis=0), results[:, 2:].sum(axis=0)
    rows = [
        ["Mean AUC on 10,000 new bags", means[0]],
        ["Mean sensitivity there, with `--threshold sensitivity=0.95`", means[1]],
        ["That AUC is within the interval from cross-validation", f"{counts[0]:.0f} of {len(SEEDS)}"],
        ["It is within the interval from 300 test bags", f"{counts[1]:.0f} of {len(SEEDS)}"],
        ["Drift alarms on 300 fresh bags", f"{counts[2]:.0f} of {len(SEEDS)}"],
    ]
    table("`smile` on 600 bags", ["", "measured"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [promises])

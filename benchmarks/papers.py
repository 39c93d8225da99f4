"""The papers' experiments beyond the Musks, on the sets that we have: accuracy over ten folds, with default options."""

import csv
import gzip
from collections import defaultdict

import numpy as np
from scipy import stats

from benchmarks.commands import cross_validated
from benchmarks.common import NEWS, OUT, path_of, run_parts, table

# Xiao, Liu, Hao and Cao (2014), tables III and IV.
SMILE_METHODS = ["em-dd", "mi-svm-instance", "mi-svm-bag", "dd-svm", "smile"]
COREL = [
    [68.7, 71.1, 69.6, 70.9, 72.4],
    [56.7, 58.7, 56.4, 58.5, 62.7],
    [65.1, 67.9, 66.9, 68.6, 69.6],
    [85.1, 88.6, 84.9, 85.2, 90.1],
    [96.2, 94.8, 95.3, 96.9, 96.6],
    [74.2, 80.4, 74.4, 78.2, 80.5],
    [77.9, 82.5, 82.7, 77.9, 83.3],
    [91.4, 93.4, 92.1, 94.4, 94.7],
    [70.9, 72.5, 67.2, 71.8, 73.8],
    [80.2, 84.6, 83.4, 84.7, 84.9],
]
NEWSGROUPS = [
    [80.5, 85.3, 83.4, 80.1, 88.9],
    [76.2, 76.7, 73.9, 75.9, 78.5],
    [74.2, 76.3, 75.4, 76.5, 80.1],
    [48.2, 50.4, 49.4, 48.6, 53.9],
]
# Yang, Li, Jing and Zhen, table 2.
MKMI_METHODS = ["mkmi-svm", "mi-svm-instance", "mi-svm-bag", "em-dd"]
ANIMALS = {"elephant": [81.8, 82.2, 81.4, 78.3], "fox": [58.7, 58.2, 57.8, 56.1], "tiger": [84.0, 78.4, 84.0, 72.1]}


def accuracy(name, method, *flags):
    return 100 * cross_validated(name, method, 10, *flags)["accuracy"]


def category(number):
    """SMILE's two-class task: one Corel category against 100 bags drawn from the others."""
    path = OUT / f"corel{number}.csv.gz"
    if not path.exists():
        with gzip.open(path_of("corel1000"), "rt") as file:
            bags = defaultdict(list)
            for row in csv.DictReader(file):
                bags[row["bag"]].append(row | {"label": int(row["label"] == str(number))})
        inside = [bag for bag, rows in bags.items() if rows[0]["label"]]
        others = np.random.default_rng(0).choice([bag for bag in bags if bag not in inside], 100, replace=False)
        with gzip.open(path, "wt", newline="") as file:
            writer = csv.DictWriter(file, list(row))
            writer.writeheader()
            writer.writerows(row for bag in [*inside, *others] for row in bags[bag])
    return str(path)


def _compare(title, methods, published, source=str):
    ours = np.array([[accuracy(source(name), method) for method in methods] for name in published])
    theirs = np.array(list(published.values()))
    names, mine, printed = [*published, "mean"], [*ours, ours.mean(axis=0)], [*theirs, theirs.mean(axis=0)]
    rows = [
        [name, *(f"{one:.1f} ({other:.1f})" for one, other in zip(row, their_row, strict=True))]
        for name, row, their_row in zip(names, mine, printed, strict=True)
    ]
    table(f"{title}: ours (published)", ["set", *methods], rows)
    return ours, theirs


def _friedman(methods, tables):
    rows = []
    for whose, metrics in zip(("ours", "from the published figures"), tables, strict=True):
        ranks = stats.rankdata(-metrics.round(6), axis=1).mean(axis=0)
        rows.append([whose, *(f"{rank:.2f}" for rank in ranks), f"{stats.friedmanchisquare(*metrics.T).pvalue:.3f}"])
    table("Mean ranks, and Friedman's p", ["", *methods, "p"], rows)


def corel():
    _friedman(SMILE_METHODS, _compare("SMILE's table III", SMILE_METHODS, dict(enumerate(COREL)), category))


def news():
    _compare("SMILE's table IV", SMILE_METHODS, dict(zip(NEWS, NEWSGROUPS, strict=True)))


def noise():
    rows = []
    for title, name in (("musk1", "musk1"), ("corel 7", category(7)), ("news_hockey", "news_hockey")):
        for level in (0, 0.2, 0.4):
            flags = ["--label-noise", level] if level else []
            rows.append([title, f"{level:.0%}", *(accuracy(name, method, *flags) for method in SMILE_METHODS)])
    table("Label noise", ["set", "flipped", *SMILE_METHODS], rows)


def animals():
    _friedman(MKMI_METHODS, _compare("MKMI-SVM's table 2", MKMI_METHODS, ANIMALS))


def multiclass():
    variants = {"SMILE-B": [], "SMILE-M": ["--multiclass=joint"], "SMILE-M, pruned": ["--multiclass=joint", "--prune"]}
    rows = [
        [name, 100 * cross_validated("corel1000", "smile", 2, *flags)["accuracy"]] for name, flags in variants.items()
    ]
    table("Ten Corel classes, 2 folds", ["variant", "accuracy"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [animals, corel, news, noise, multiclass])

"""The experiments of both papers, on the sets that we have: accuracy over ten folds, with default options."""

import csv
import gzip
from collections import defaultdict

import numpy as np
from scipy import stats

import milcli
from benchmarks.commands import cross_validated
from benchmarks.common import NEWS, OUT, kept, path_of, run_parts, table
from milcli.methods import make_methods
from milcli.training.folds import assign_folds
from milcli.training.training_set import TrainingSet
from milcli.training.trials import Problem, Trial, run_trials

REPEATS = 2
RECIPES = {
    "smile": {"init": "similarity", "scale": "range", "path": "exact"},
    "mkmi-svm": {"bank": "paper", "path": "exact"},
}
PROTOCOL = {
    ("smile", "musk1"): (91.3, "gamma=0.03125,0.0625,0.125,0.25,0.5;c1+c2=0.5,2,8,32;c3+c4=0.5,2,8,32"),
    ("smile", "musk2"): (91.6, "gamma=0.125,0.5;c1+c2=2,32;c3+c4=32"),
    ("mkmi-svm", "musk1"): (88.6, "C=1,4,16"),
    ("mkmi-svm", "musk2"): (85.2, "C=1,4,16"),
}
# Xiao, Liu, Hao and Cao (2014), tables I, III and IV.
MUSK_METHODS = ["apr", "em-dd", "mi-svm-instance", "mi-svm-bag", "dd-svm", "smile --init=random", "smile"]
MUSK = {"musk1": [92.4, 84.8, 87.4, 77.9, 85.8, 89.5, 91.3], "musk2": [89.2, 84.9, 83.6, 84.3, 91.3, 89.2, 91.6]}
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
# Yang, Li, Jing and Zhen, tables 2 and 3.
MKMI_METHODS = ["mkmi-svm", "mi-svm-instance", "mi-svm-bag", "em-dd", "dd", "mi-nn", "apr", "set-kernel"]
ANIMALS = {"elephant": [81.8, 82.2, 81.4, 78.3], "fox": [58.7, 58.2, 57.8, 56.1], "tiger": [84.0, 78.4, 84.0, 72.1]}
MKMI_MUSK = {
    "musk1": [88.6, 87.4, 77.9, 84.8, 88.0, 88.9, 92.4, 91.6],
    "musk2": [85.2, 83.6, 84.3, 84.9, 84.0, 82.5, 89.2, 88.0],
}


def accuracy(name, method, *flags):
    method, *own = method.split()
    return 100 * cross_validated(name, method, 10, *own, *flags)["accuracy"]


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


def musk():
    _compare("SMILE's table I", MUSK_METHODS, MUSK)


@kept
def best_point(name, method, options):
    """The accuracy in percent of the grid's best point, which has been chosen on the very folds that judge it."""
    bags = milcli.read_bags(path_of(name))
    (learner,) = make_methods([method], options | {"calibrate": False, "jobs": 1})
    training_set, target = TrainingSet.of(bags, learner), learner.target_of(bags)
    y = target.encode(bags)[training_set.order]
    problem = Problem(training_set.data, target, y, np.ones(len(y)))
    right = []
    for repeat in range(REPEATS):
        fold_of = assign_folds(target.strata(y), training_set.units, 10, np.random.default_rng(repeat))
        trials = [Trial.of(each, problem) for each in learner.plan(training_set.data, target).families[0]]
        run_trials(problem, {trial: [fold_of != fold for fold in range(10)] for trial in trials})
        right.append([target.decide(trial.scores) == y for trial in trials])
    return float(100 * np.mean(right, axis=(0, 2)).max())


def protocol():
    """The papers' own recipes, uncalibrated and on the exact kernel, over a part of their grids."""
    rows = []
    for (method, name), (published, grid) in PROTOCOL.items():
        options = RECIPES[method] | {"grid": grid}
        nested = accuracy(name, method, "--no-calibrate", *(f"--{key}={value}" for key, value in options.items()))
        rows.append([method, name, published, best_point(name, method, options), nested])
    table(
        f"The best point over {REPEATS} runs of 10 folds, and a nested run",
        ["", "set", "published", "best", "nested"],
        rows,
    )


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


def mkmi():
    _friedman(MKMI_METHODS[:4], _compare("MKMI-SVM's table 2", MKMI_METHODS[:4], ANIMALS))
    _compare("MKMI-SVM's table 3", MKMI_METHODS, MKMI_MUSK)


def multiclass():
    variants = {"SMILE-B": [], "SMILE-M": ["--multiclass=joint"], "SMILE-M, pruned": ["--multiclass=joint", "--prune"]}
    rows = [
        [name, 100 * cross_validated("corel1000", "smile", 2, *flags)["accuracy"]] for name, flags in variants.items()
    ]
    table("Ten Corel classes, 2 folds", ["variant", "accuracy"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [protocol, musk, mkmi, corel, news, noise, multiclass])

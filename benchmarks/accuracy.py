"""Every method with its default options on every set. The seed is 0; the defaults were chosen with others."""

import numpy as np

from benchmarks.common import BIRDS, CLASSIC, NEWS, run_parts, table
from benchmarks.experiments import nested, percent

METHODS = ["auto", "smile", "set-kernel", "embedding", "mkmi-svm", "mi-svm-bag", "mi-svm-instance"]


def result(name, method):
    folds = 2 if name == "corel1000" else 5 if name in BIRDS else 10
    return nested(name, method, folds, 5 if name in CLASSIC else 1)


def classic():
    rows = []
    for method in METHODS:
        results = [result(name, method) for name in CLASSIC]
        rows.append([method, *map(percent, results), percent(float(np.mean([each["accuracy"] for each in results])))])
    table("Accuracy on the classic sets, %", ["method", *CLASSIC, "mean"], rows)


def others():
    names = [*NEWS, *BIRDS, "corel1000"]
    rows = [[method, *(percent(result(name, method)) for name in names)] for method in METHODS]
    table("Accuracy on the other sets, %", ["method", *names], rows)


def instances():
    names = ["news_hockey", *BIRDS]
    figures = ("instance_auc", "key_instance_accuracy")
    rows = [
        [method, *(" / ".join(percent(result(name, method), each) for each in figures) for name in names)]
        for method in METHODS
    ]
    table("Instance AUC / key instance truly positive, %", ["method", *names], rows)


def low_rank():
    names, rows = ["musk2", "birds_wiwr"], []
    for method in METHODS[1:]:
        pairs = [
            [nested(name, method, 3, 1, calibrate=False, **path) for path in ({}, {"path": "low-rank"})]
            for name in names
        ]
        rows.append([method, *(" / ".join(f"{each['auc']:.3f}" for each in pair) for pair in pairs)])
    table("AUC on the exact / the low-rank path, 3 folds, uncalibrated", ["method", *names], rows)


if __name__ == "__main__":
    run_parts(__doc__, [classic, instances, others, low_rank])

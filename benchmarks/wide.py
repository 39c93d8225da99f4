"""AUC with default options on fifteen public sets and two generated kinds, beside rivals."""

import csv
import json
import time
from importlib.util import find_spec

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import milcli
from benchmarks import rivals
from benchmarks.commands import mil
from benchmarks.common import OUT, WIDE, available, generated, half, kept, path_of, run_parts, table
from milcli.data.arrays import dense

FOLDS, SEEDS, KINDS = 3, (0, 1, 2), ("slides", "digits")
SINGLES = ["mkmi-svm", "mi-svm-bag", "set-kernel", "embedding", "trees", "instance-trees", "linear", "attention"]
WITH_WITNESSES = ["colon", "birds_wiwr", "news_hockey"]
RIVALS = ["instance_forest", "summary_logistic", "summary_forest", *(["abmil"] if find_spec("torchmil") else [])]


@kept
def on_folds(name, method):
    """What `mil evaluate` reports, with the processor time of the whole command on one core, and each bag's fold."""
    OUT.mkdir(exist_ok=True)
    predictions, flags = OUT / "folds.csv", ["--method", method, "--folds", FOLDS, "--jobs=1", "--json"]
    run = mil("evaluate", path_of(name), *flags, "--predictions", predictions)
    with predictions.open() as file:
        folds = [int(row["fold"]) for row in csv.DictReader(file)]
    return json.loads(run.output)["results"][0] | {"seconds": run.seconds, "fold_of": folds}


@kept
def rival_on_folds(name, rival):
    fold_of, bags = np.array(on_folds(name, "auto")["fold_of"]), milcli.read_bags(path_of(name))
    y, scores, began = bags.labels == "1", np.zeros(len(bags)), time.process_time()
    for tested in (fold_of == fold for fold in range(FOLDS)):
        training, test = ([*map(dense, bags[part])] for part in (~tested, tested))
        scores[tested] = getattr(rivals, rival)(training, y[~tested], test)
    return {"auc": roc_auc_score(y, scores), "seconds": time.process_time() - began}


def _arrays(folder, name):
    with (folder / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [np.load(folder / name / f"{row['slide_id']}.npy") for row in rows], [int(row["label"]) for row in rows]


@kept
def rival_on_halves(kind, seed, rival):
    (bags, y), (test_bags, truth) = (_arrays(generated(kind, seed), name) for name in ("train", "test"))
    return roc_auc_score(truth, getattr(rivals, rival)(bags, y, test_bags))


@kept
def on_halves(kind, seed, method):
    folder, model = generated(kind, seed), OUT / f"{kind}-{seed}-{method}.joblib"
    mil("train", *half(folder, "train"), "--method", method, "-o", model)
    scores = {}
    for row in csv.DictReader(mil("predict", folder / "test", "-m", model, "--instances").output.splitlines()):
        scores.setdefault(row["bag"], []).append(float(row["score"]))
    truth = {bag: np.load(folder / "truth" / f"{bag}.npy") for bag in scores}
    return {
        "auc": roc_auc_score([truth[bag].any() for bag in scores], [max(each) for each in scores.values()]),
        "within": np.mean([roc_auc_score(truth[bag], scores[bag]) for bag in scores if truth[bag].any()]),
    }


def _table(names, methods, others):
    runs = [
        [on_folds(name, each) for each in methods] + [rival_on_folds(name, each) for each in others] for name in names
    ]
    areas, seconds = (np.array([[run[key] for run in row] for row in runs]) for key in ("auc", "seconds"))
    rows = [[name, *row] for name, row in zip(names, areas, strict=True)]
    rows += [["**mean**", *areas.mean(axis=0)], ["processor seconds", *(f"{each:.0f}" for each in seconds.sum(axis=0))]]
    table(f"AUC, {FOLDS} folds", ["set", *methods, *others], rows)
    return areas


def suite():
    if names := available(WIDE):
        areas = _table(names, ["auto", "smile"], RIVALS)
        behind = areas[:, 2:].max(axis=1) - areas[:, 0]
        print(f"\nauto is furthest behind the best rival on {names[behind.argmax()]}, by {behind.max():.3f}.")


def singles():
    if names := available(WIDE):
        _table(names, SINGLES, [])


def key_instances():
    rows = [[name, *(_within(name, method) for method in ("auto", "smile"))] for name in available(WITH_WITNESSES)]
    table(f"Mean AUC within positive bags, {FOLDS} folds", ["set", "auto", "smile"], rows)


@kept
def _within(name, method):
    bags, fold_of, areas = milcli.read_bags(path_of(name)), np.array(on_folds(name, "linear")["fold_of"]), []
    for tested in (fold_of == fold for fold in range(FOLDS)):
        test = bags[tested]
        scores = {"auto": milcli.Auto, "smile": milcli.SMILE}[method](jobs=1).fit(bags[~tested]).instance_scores(test)
        for each, labels in zip(scores, np.split(test.instance_labels, test.offsets[1:-1]), strict=True):
            if {"0", "1"} <= set(labels):
                areas.append(roc_auc_score(labels[labels != ""] == "1", each[labels != ""]))
    return np.mean(areas)


def large_bags():
    methods = ["auto", "smile", "attention"]
    rows = []
    for kind in KINDS:
        ours = [[on_halves(kind, seed, method) for seed in SEEDS] for method in methods]
        theirs = [np.mean([rival_on_halves(kind, seed, rival) for seed in SEEDS]) for rival in RIVALS]
        for figure, name, others in (("auc", kind, theirs), ("within", f"{kind}, instances", [""] * len(RIVALS))):
            rows.append([name, *(np.mean([run[figure] for run in runs]) for runs in ours), *others])
    table("AUC on the test half, mean of three seeds", ["kind", *methods, *RIVALS], rows)


def against_torch():
    """From arrays in memory to the test half's scores. One fit is what the loop does; the default adds five."""
    if "abmil" not in RIVALS:
        print("\nThe comparison with PyTorch is skipped: torchmil is not installed.")
        return
    import torch._dynamo  # noqa: F401  # its optimisers import this on first use

    (bags, y), (test_bags, truth) = (_arrays(generated("slides", 0), name) for name in ("train", "test"))
    attention = milcli.Attention
    sides = {
        "torchmil's ABMIL": lambda: rivals.abmil(bags, y, test_bags),
        "attention --no-calibrate": lambda: attention(calibrate=False).fit(bags, y).decision_function(test_bags),
        "attention": lambda: attention().fit(bags, y).decision_function(test_bags),
    }
    rows = []
    for name, side in sides.items():
        began = time.process_time()
        area = roc_auc_score(truth, side())
        rows.append([name, area, time.process_time() - began])
    table("On the slides", ["", "AUC", "seconds", "speed-up"], [[*row, rows[0][2] / row[2]] for row in rows])


if __name__ == "__main__":
    with threadpool_limits(1):
        run_parts(__doc__, [suite, singles, key_instances, large_bags, against_torch])

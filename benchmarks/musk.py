"""Every method of both papers on the Musks, under the papers' protocol: five runs of ten folds, cut at a score of 0."""

from functools import cache
from itertools import compress, product

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import milcli
from benchmarks import baselines
from benchmarks.common import kept, path_of, run_parts, table
from benchmarks.papers import accuracy
from milcli.data.arrays import dense
from milcli.methods import make_methods
from milcli.training.folds import assign_folds
from milcli.training.training_set import TrainingSet
from milcli.training.trials import Problem, Trial, run_trials

MUSKS = ("musk1", "musk2")
RUNS, FOLDS = 5, 10
HEATS = ((3, 330), (FOLDS, 20), (RUNS * FOLDS, 20))  # after so many folds, so many of a grid's points go on
LARGE = 100  # instances
SHORT = 2  # points below the published accuracy, from which the gap is taken apart

# SMILE's table I, and MKMI-SVM's table 3.
PUBLISHED = {
    "smile": (91.3, 91.6),
    "smile, random start": (89.5, 89.2),
    "mkmi-svm": (88.6, 85.2),
    "mi-svm-instance": (87.4, 83.6),
    "mi-svm-bag": (77.9, 84.3),
    "set-kernel": (91.6, 88.0),
    "apr": (92.4, 89.2),
    "dd": (88.0, 84.0),
    "em-dd": (84.8, 84.9),
    "dd-svm": (85.8, 91.3),
    "mi-nn": (88.9, 82.5),
}
SMILE = {"init": "similarity", "scale": "range", "path": "exact"}
RECIPES = {
    "smile": SMILE | {"grid": "paper"},
    "mkmi-svm": {"bank": "paper", "path": "exact", "grid": "paper"},
    "dd-svm": {"grid": "gamma=0.25x,1x,4x;C=4,32"},  # every point repeats its long search
    **{method: {"tune": True} for method in ("mi-svm-instance", "mi-svm-bag", "set-kernel", "mi-nn")},
}
THIRDS = "0.0625,0.5,4,32"  # every third value of SMILE's grid, all of which would take hours on Musk2
FEWER = {("smile", "musk2"): {"grid": f"gamma={THIRDS};c1+c2={THIRDS};c3+c4={THIRDS}"}}
PUBLISHED_ITERATIONS = {"musk1": 7, "musk2": 6}


class Musk:
    """One of the sets, with its bags in the order in which training has them."""

    def __init__(self, name):
        (learner,) = make_methods(["smile"], SMILE | {"jobs": 1})
        bags = milcli.read_bags(path_of(name))
        training_set, target = TrainingSet.of(bags, learner), learner.target_of(bags)
        self.bags = [dense(bags[int(number)]) for number in training_set.order]
        self.y = target.encode(bags)[training_set.order]
        self.problem = Problem(training_set.data, target, self.y, np.ones(len(bags)))
        strata, units = target.strata(self.y), training_set.units
        self.fold_of = np.array([assign_folds(strata, units, FOLDS, np.random.default_rng(run)) for run in range(RUNS)])

    def candidates(self, method, options):
        (learner,) = make_methods([method], options | {"calibrate": False, "jobs": 1})
        return learner.plan(self.problem.data, self.problem.target).families[0]

    def right(self, scores):
        return np.where(self.y, np.greater(scores, 0), np.less_equal(scores, 0))


musk = cache(Musk)


@kept
def finalists(name, method, options):
    """The best points of the grid in `options`, best first, with their scores: (points, runs, bags)."""
    data, done = musk(name), 0
    candidates = data.candidates(method, options)
    racing = {point: [Trial.of(each, data.problem) for _ in range(RUNS)] for point, each in enumerate(candidates)}
    for end, survivors in HEATS:
        runs, folds = np.divmod(np.arange(done, end), FOLDS)
        for point, run in product(sorted(racing), np.unique(runs)):  # neighbours share a kernel
            run_trials(data.problem, {racing[point][run]: [data.fold_of[run] != fold for fold in folds[runs == run]]})
        scores = {point: [trial.scores[:, 0].tolist() for trial in trials] for point, trials in racing.items()}
        ranked = sorted(racing, key=lambda point: -data.right(scores[point]).sum())
        done, racing = end, {point: racing[point] for point in ranked[:survivors]}
    return {"settings": [candidates[point].settings for point in racing], "scores": [scores[point] for point in racing]}


def best_point(name, method):
    return finalists(name, method, RECIPES[method])["settings"][0]


def run_accuracies(name, method, options):
    return 100 * musk(name).right(finalists(name, method, options)["scores"][0]).mean(axis=1)


def _recipe(name, title):
    if title == "smile, random start":
        return "smile", SMILE | best_point(name, "smile") | {"init": "random"}
    return title, RECIPES.get(title, {})


def protocol():
    rows = []
    for title, published in PUBLISHED.items():
        rows.append([title])
        for name, printed in zip(MUSKS, published, strict=True):
            runs = run_accuracies(name, *_recipe(name, title))
            default = "" if "," in title else accuracy(name, title)
            rows[-1] += [printed, f"{runs.mean():.1f} ± {runs.std(ddof=1):.1f}", default]
    columns = [f"{name}: {figure}" for name in MUSKS for figure in ("published", "ours", "default options")]
    table("Accuracy in percent", ["method", *columns], rows)


def nested():
    rows = []
    for method, name in product(("smile", "mkmi-svm"), MUSKS):
        options = RECIPES[method] | FEWER.get((method, name), {})
        flags = [f"--{key}={value}" for key, value in options.items()]
        rows.append([method, name, best_point(name, method), accuracy(name, method, *flags, "--no-calibrate")])
    table("One run in which inner folds choose the point", ["method", "set", "best point", "nested"], rows)


def gaps():
    """For a method that is short: what each choice that a paper might have made on its test bags would add."""
    rows = []
    for (title, published), (number, name) in product(PUBLISHED.items(), enumerate(MUSKS)):
        data, scores = musk(name), np.array(finalists(name, *_recipe(name, title))["scores"])
        right = data.right(scores)
        if 100 * right[0].mean() < published[number] - SHORT:
            large = (data.y == 0) & (np.array([len(bag) for bag in data.bags]) > LARGE)
            by_fold = np.einsum("prb,rbf->prf", right, np.eye(FOLDS)[data.fold_of])
            by_cut = data.right(scores[0, :, None, :] - scores[0, :, :, None]).mean(axis=2).max(axis=1)
            shares = {
                "ours": right[0].mean(),
                "best run": right.mean(axis=2).max(),
                "best cut": by_cut.mean(),
                "best point of each fold": by_fold.max(axis=0).sum() / right[0].size,
                f"without negative bags of over {LARGE}": right[0][:, ~large].mean(),
            }
            rows.append([title, name, published[number], *(100 * share for share in shares.values())])
    if rows:
        table("Accuracy in percent", ["method", "set", "published", *shares], rows)


@kept
def on_libsvm(name, point):
    """The scores of each run."""
    data = musk(name)
    bags = [*map(MinMaxScaler().fit(np.vstack(data.bags)).transform, data.bags)]
    scores = np.zeros(data.fold_of.shape)
    for run, fold in product(range(RUNS), range(FOLDS)):
        tested = data.fold_of[run] == fold
        training, test = ([*compress(bags, part)] for part in (~tested, tested))
        svc = baselines.smile(training, data.y[~tested] == 1, point["gamma"], point["c1"], point["c3"])
        scores[run, tested] = baselines.bag_scores(svc, test)
    return scores.tolist()


def oracle():
    rows = []
    for name in MUSKS:
        ours = finalists(name, "smile", RECIPES["smile"])["scores"][0]
        ours, theirs = map(musk(name).right, (ours, on_libsvm(name, best_point(name, "smile"))))
        rows.append([name, 100 * ours.mean(), 100 * theirs.mean(), f"{(ours == theirs).sum()} of {ours.size}"])
    table("SMILE at its best point, beside a plain loop over LIBSVM", ["set", "ours", "LIBSVM", "same calls"], rows)


def minimax():
    """Gärtner's other kernel: a polynomial in each bag's minima and maxima, here in ångströms."""
    rows = []
    for name in MUSKS:
        data = musk(name)
        extremes = np.array([np.r_[bag.min(axis=0), bag.max(axis=0)] for bag in data.bags]) / 100
        machines = [SVC(kernel="poly", degree=degree, coef0=1, C=cost) for degree, cost in product((2, 5), (1, 100))]
        right = [
            [cross_val_predict(svc, extremes, data.y, cv=PredefinedSplit(folds)) == data.y for folds in data.fold_of]
            for svc in machines
        ]
        rows.append([name, 100 * np.mean(right, axis=(1, 2)).max()])
    table("The minimax kernel, at the best of four points", ["set", "accuracy"], rows)


@kept
def objectives(name, method, options):
    """By iteration, in each training fold of the first run."""
    data = musk(name)
    (candidate,) = data.candidates(method, options)
    fit = candidate.learner.prepare(data.problem.data, data.problem.target)
    return [fit(data.y, 1.0 * (data.fold_of[0] != fold)).objective for fold in range(FOLDS)]


def convergence():
    rows = []
    for name in MUSKS:
        smile = SMILE | best_point(name, "smile")
        for title, method, options, published in (
            ("smile", "smile", smile, PUBLISHED_ITERATIONS[name]),
            ("smile, random start", "smile", smile | {"init": "random"}, ""),
            ("mkmi-svm", "mkmi-svm", RECIPES["mkmi-svm"] | {"grid": ()} | best_point(name, "mkmi-svm"), ""),
        ):
            curves = objectives(name, method, options)
            fall = np.mean([1 - min(curve) / curve[0] for curve in curves])
            rows.append([title, name, published, f"{np.mean([*map(len, curves)]):.1f}", f"{fall:.1%}"])
    table("Iterations, mean of ten fits", ["method", "set", "published", "ours", "fall of the objective"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_parts(__doc__, [protocol, nested, gaps, oracle, minimax, convergence])

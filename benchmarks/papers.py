"""The experiments of both papers, on the sets that we have, beside the published figures."""

import milcli
from benchmarks.common import CLASSIC, NEWS, load, run_parts, table
from benchmarks.experiments import best_of_grid, nested, percent

# Xiao, Liu, Hao and Cao (2014), tables I, III and IV.
SMILE = {"musk1": 91.3, "musk2": 91.6}
SMILE_R = {"musk1": 89.5, "musk2": 89.2}
COREL = [72.4, 62.7, 69.6, 90.1, 96.6, 80.5, 83.3, 94.7, 73.8, 84.9]
COREL_MI_SVM = [69.6, 56.4, 66.9, 84.9, 95.3, 74.4, 82.7, 92.1, 67.2, 83.4]
NEWSGROUPS = dict(zip(NEWS, [88.9, 78.5, 80.1, 53.9], strict=True))
# Yang, Li, Jing and Zhen, tables 2 and 3.
MKMI = dict(zip(CLASSIC, [88.6, 85.2, 81.8, 58.7, 84.0], strict=True))

SMALL_GRID = ["gamma=0.75x,3x,12x", "C=2,32"]
SMILE_GRID = ["gamma=1.5x,3x,6x,12x", "c1+c4=2,16", "c2+c3=0.125,2,16"]
MKMI_GRID = ["strategy=bag,instance", "gamma=0.25x,1x,4x", "C=1,4,16"]
HEAD = ["set", "published", "nested", "best of grid (optimistic)"]


def _row(name, published, method, searched, repeats=1, **tuning):
    figures = nested(name, method, 10, repeats, **tuning), best_of_grid(name, method, searched)
    return [name, published, *map(percent, figures)]


def smile():
    rows = [
        _row(name, SMILE.get(name, ""), "smile", SMILE_GRID, 5 if name in SMILE else 1, tune=True) for name in CLASSIC
    ]
    table("SMILE", HEAD, rows)


def paper_grid():
    rows = [["musk1", SMILE["musk1"], percent(best_of_grid("musk1", "smile", ["paper"]))]]
    table("SMILE over the 1,331 points of its paper", ["set", "published", HEAD[-1]], rows)


def mkmi():
    table("MKMI-SVM", HEAD, [_row(name, MKMI[name], "mkmi-svm", MKMI_GRID, grid=["C=1,4,16"]) for name in CLASSIC])


def corel():
    rows = []
    for category, (published, baseline) in enumerate(zip(COREL, COREL_MI_SVM, strict=True)):
        name = f"corel{category}"
        ours = percent(nested(name, "mi-svm-bag", 10, 1))
        rows.append([*_row(name, published, "smile", SMALL_GRID, grid=SMALL_GRID), baseline, ours])
    table("SMILE on the Corel categories", [*HEAD, "MI-SVM, published", "MI-SVM, ours"], rows)


def news():
    rows = [_row(name, NEWSGROUPS[name], "smile", SMALL_GRID, grid=SMALL_GRID) for name in NEWS]
    table("SMILE on the newsgroups", HEAD, rows)


def noise():
    levels = [0.0, 0.1, 0.2, 0.3, 0.4]
    rows = [
        [name, method, *(percent(nested(name, method, 10, 1, level)) for level in levels)]
        for name in ("musk1", "corel7", "news_hockey")
        for method in ("smile", "mi-svm-bag", "mi-svm-instance")
    ]
    table("Label noise, default options", ["set", "method", *(f"{level:.0%}" for level in levels)], rows)


def convergence():
    rows = []
    for name, published in (("musk1", 7), ("musk2", 6)):
        for init in ("similarity", "random"):
            objective = milcli.SMILE(init=init, calibrate=False).fit(load(name)).model_.record["objective"]
            rows.append(
                [name, init, published if init == "similarity" else "", ", ".join(f"{v:.0f}" for v in objective)]
            )
    table("Convergence", ["set", "first candidates", "published iterations", "our objective by iteration"], rows)


def random_start():
    rows = [
        [name, SMILE[name], SMILE_R[name]]
        + [percent(nested(name, "smile", 10, 5, **options)) for options in ({}, {"init": "random"})]
        for name in SMILE
    ]
    table("SMILE against SMILE_R, default options", ["set", "published", "published R", "ours", "ours R"], rows)


def multiclass():
    variants = {
        "SMILE-B": {},
        "SMILE-M": {"multiclass": "joint"},
        "SMILE-M, pruned": {"multiclass": "joint", "prune": True},
    }
    rows = [[name, percent(nested("corel1000", "smile", 2, 1, **options))] for name, options in variants.items()]
    table("Ten Corel classes, 2 folds, default options", ["variant", "accuracy"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [smile, paper_grid, random_start, mkmi, corel, news, noise, convergence, multiclass])

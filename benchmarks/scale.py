"""Time and memory as the data grows. The large parts write 4 GB and 10 GB into out/; delete them afterwards."""

import os
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

from benchmarks import planted, speed_inputs
from benchmarks.commands import evaluated, mil, python
from benchmarks.common import OUT, ROOT, generated, half, kept, run_parts, table

MODEL = OUT / "scale.joblib"
STEPS = (1000, 10_000, 100_000, 1_000_000)
BARE_PASS = """
import pathlib, sys, h5py, numpy
for path in pathlib.Path(sys.argv[1]).glob("*.h5"):
    with h5py.File(path) as file:
        values = file["feats"][:].astype(numpy.float32)
    values @ numpy.ones((values.shape[1], 64), numpy.float32)
"""


@kept
def on_planted(instances, bag_size, *flags):
    run = mil("train", planted.file(instances, bag_size=bag_size), "-o", MODEL, *flags)
    test = planted.file(max(40_000, 25 * bag_size), seed=1, bag_size=bag_size)
    return [evaluated(test, "-m", MODEL)["auc"], run.seconds, run.mebibytes]


def start_up():
    sides = {
        "import scikit-learn": lambda: python("-c", "import sklearn.ensemble"),
        "train on the sample": lambda: mil("train", ROOT / "sample_data" / "train.csv", "-o", MODEL),
    }
    OUT.mkdir(exist_ok=True)
    table(
        "The best of five",
        ["", "seconds"],
        [[name, min(_wall(side) for _ in range(5))] for name, side in sides.items()],
    )


def cores():
    """Needs a quiet machine with two cores or more."""
    slides = half(generated("slides", 0), "train")
    known, library, screen = (OUT / name for name in ("molecules.csv", "library.csv", "molecules.joblib"))
    speed_inputs.write(speed_inputs.molecules, 200, 0, known)
    speed_inputs.write(speed_inputs.molecules, 5000, 1, library)
    mil("train", known, "--task=regression", "-o", screen)
    commands = {
        "train, 120 slides": ["train", *slides, "-o", MODEL],
        "predict, 5,000 molecules": ["predict", library, "-m", screen],
    }
    rows = []
    for name, line in commands.items():
        one, default = (_wall(partial(mil, *line, *flags)) for flags in (["--jobs=1"], []))
        rows.append([name, one, default, default / one])
    table(f"Wall seconds on {os.cpu_count()} cores", ["", "--jobs 1", "default", "ratio"], rows)


def _wall(run):
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def growth():
    for title, sizes in (("More bags of 40", [40] * len(STEPS)), ("25 larger bags", [step // 25 for step in STEPS])):
        runs = [on_planted(count, size) for count, size in zip(STEPS, sizes, strict=True)]
        ratios = ["", *(after[1] / before[1] for before, after in pairwise(runs))]
        rows = [[f"{count:,}", *run, ratio] for count, run, ratio in zip(STEPS, runs, ratios, strict=True)]
        table(f"{title}: default `mil train` from CSV", ["instances", "AUC", "seconds", "MiB", "times the last"], rows)


def memory():
    methods = ["auto", "smile", "mkmi-svm", "set-kernel", "embedding", "trees", "instance-trees", "linear", "attention"]
    rows = [[each, *on_planted(1_000_000, 40, "--method", each, "--memory", "256M")] for each in methods]
    table("25,000 bags of 40 x 64, from CSV, with --memory 256M", ["method", "AUC", "seconds", "MiB"], rows)


@kept
def in_bare_passes(folder, methods, test="test"):
    """With a bare pass before and after each run, so that they meet the same cache and the same load."""
    folder, rows = Path(folder), []
    passes = [python("-c", BARE_PASS, folder / "train").seconds]

    def measure(name, *arguments):
        run = mil(*arguments)
        passes.append(python("-c", BARE_PASS, folder / "train").seconds)
        return [name, run.seconds, run.seconds / np.mean(passes[-2:]), run.mebibytes]

    for method in methods:
        row = measure(
            f"train {method}", "train", *half(folder, "train"), "--method", method, "--memory=1G", "-o", MODEL
        )
        rows.append([*row, evaluated(*half(folder, test), "-m", MODEL)["auc"]])
        if method == "attention":
            rows.append([*measure("predict attention", "predict", folder / "train", "-m", MODEL), ""])
    return rows


HEAD = ["", "seconds", "bare passes", "MiB", "test AUC"]


def cohort():
    folder = generated("slides", 0, "large", ["--bags=250", "--size=4000", "--width=1024", "--layout=stamp"])
    table("250 slides of 4,000 x 1,024, --memory 1G", HEAD, in_bare_passes(folder, ["attention", "smile", "auto"]))


def _ten_million():
    """1,000 training slides of 10,000 x 512, each drawn from a small generated slide with a shift of its own."""
    small, folder = generated("slides", 0, "narrow", ["--width=512", "--layout=stamp"]), OUT / "ten-million"
    if not folder.exists():
        (folder / "train").mkdir(parents=True)
        for name in ("test", "test.csv"):
            (folder / name).symlink_to(small / name)
        header, *lines = (small / "train.csv").read_text().splitlines()
        random, table_lines = np.random.default_rng(0), [header]
        for number in range(1000):
            patient, slide, label = lines[number % len(lines)].split(",")
            with h5py.File(small / "train" / f"{slide}.h5") as source:
                values = (source["feats"][:] + 0.1 * random.standard_normal(512, np.float32)).astype(np.float16)
            with h5py.File(folder / "train" / f"{slide}-{number}.h5", "w") as file:
                file["feats"] = values[random.integers(len(values), size=10_000)]
            table_lines.append(f"{patient},{slide}-{number},{label}")
        (folder / "train.csv").write_text("\n".join(table_lines))
    return folder


def ten_million():
    table("1,000 slides of 10,000 x 512, --memory 1G", HEAD, in_bare_passes(_ten_million(), ["attention", "smile"]))


if __name__ == "__main__":
    run_parts(__doc__, [start_up, cores, growth, memory, cohort, ten_million])

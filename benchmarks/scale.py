"""The real command on large planted data, and its start-up time."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import milcli
from benchmarks import planted
from benchmarks.common import DATA, OUT, table
from benchmarks.speed import timed

MIL = Path(sys.executable).with_name("mil")
SAMPLES = Path(__file__).parents[1] / "sample_data"
# A child's peak starts from its parent's size, so a small process in between does the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> (20 if sys.platform == 'darwin' else 10))"
)


def data(instances, seed=0):
    OUT.mkdir(exist_ok=True)
    path = OUT / f"planted-{instances}-{seed}.csv"
    return path if path.exists() else planted.write(instances, path.with_suffix(".part"), seed).rename(path)


def measured(*arguments):
    """Seconds and peak MiB."""
    began = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", PEAK, MIL, *arguments, "--quiet"])
    return time.perf_counter() - began, int(peak)


def trained(instances, method="smile"):
    model = OUT / f"{method}-{instances}.joblib"
    seconds, peak = measured("train", data(instances), "-o", model, "--method", method)
    report = subprocess.check_output([MIL, "evaluate", data(40_000, seed=1), "-m", model, "--json"])
    result = json.loads(report)["results"][0]
    figures = [f"{result[name]:.3f}" for name in ("accuracy", "auc", "instance_auc")]
    return [method, f"{instances:,}", round(seconds, 1), peak, *figures]


HEAD = ["method", "instances", "seconds", "peak MiB", "accuracy", "AUC", "instance AUC"]


def growth():
    small, large = trained(20_000), trained(200_000)
    ratios = ["ratio", 10, f"{large[2] / small[2]:.1f}", f"{large[3] / small[3]:.1f}", "", "", ""]
    table("CSV to model, default options", HEAD, [small, large, ratios, trained(1_000_000)])


def methods():
    names = ["mkmi-svm", "mi-svm-bag", "mi-svm-instance", "set-kernel", "embedding", "auto"]
    table("The other methods", HEAD, [trained(50_000, name) for name in names])


def predict():
    """Needs the model from `growth`."""
    path = data(1_000_000)
    seconds, peak = measured("predict", path, "-m", OUT / "smile-1000000.joblib")
    _, (theirs, ours) = timed(
        lambda: len(np.loadtxt(path, delimiter=",", skiprows=1)), lambda: len(milcli.read_bags(path)), seconds=20
    )
    head = ["predict, s", "peak MiB", "numpy.loadtxt, s", "our reader, s", "ratio"]
    table(
        "1,000,000 instances", head, [[f"{seconds:.1f}", peak, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}"]]
    )


def startup():
    OUT.mkdir(exist_ok=True)
    measured("train", SAMPLES / "train.csv", "-o", OUT / "sample.joblib")
    commands = {
        'python -c "import numpy, typer"': [sys.executable, "-c", "import numpy, typer"],
        "mil --help": [MIL, "--help"],
        "mil predict on the sample": [MIL, "predict", SAMPLES / "test.csv", "-m", OUT / "sample.joblib"],
    }
    _, times = timed(*(lambda line=line: subprocess.check_output(line) for line in commands.values()), seconds=6)
    rows = [[name, f"{1000 * each:.0f}", f"{each / times[0]:.2f}"] for name, each in zip(commands, times, strict=True)]
    table("Start-up", ["command", "ms", "ratio"], rows)


def classics():
    rows = []
    methods = ["musk2"], ["musk2", "--method=mkmi-svm"], ["musk2", "--method=auto"], ["tiger", "--method=mi-svm-bag"]
    for name, *options in (*methods, ["musk1", "--tune"]):
        seconds, peak = measured("train", DATA / f"{name}.csv.gz", "-o", OUT / "classic.joblib", *options)
        rows.append([" ".join([name, *options]), f"{seconds:.1f}", peak])
    table("mil train on the classic sets", ["command", "seconds", "peak MiB"], rows)


def joint():
    seconds, peak = measured("evaluate", DATA / "corel1000.csv.gz", "--multiclass=joint", "--folds=2")
    table("mil evaluate: SMILE-M on ten Corel classes, 2 folds", ["seconds", "peak MiB"], [[round(seconds), peak]])


PARTS = [startup, classics, joint, growth, predict, methods]

"""dd and em-dd beside Weka's MIDD and MIEMDD, on the same folds of Musk1. Times are CPU times."""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import available, path_of, table
from milcli import read_bags
from milcli.evaluation.folds import Folds
from milcli.methods import make_methods
from milcli.training.train import train
from milcli.training.training_set import TrainingSet

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
PEERS = {"dd": "weka.classifiers.mi.MIDD", "em-dd": "weka.classifiers.mi.MIEMDD"}
FOLDS = 10


class Outcome(NamedTuple):
    right: int  # test bags
    seconds: float


def why_not():
    """What is missing, or None."""
    if shutil.which("java") is None:
        return "Java is not installed. `apt-get install weka` brings Java and Weka."
    if not JAR.is_file():
        return f"{JAR} is not there. Run `apt-get install weka`, or set WEKA_JAR."
    for peer in PEERS.values():
        usage = subprocess.run(["java", "-cp", JAR, peer, "-h"], capture_output=True, text=True)
        if "Options specific to" not in usage.stdout + usage.stderr:
            return f"{JAR} has no {peer}. Weka 3.6 has it, which is Debian's."
    return None


def write_arff(bags, ids, path):
    """Weka wants one header for training and test bags, so `ids` is how many either may have."""
    names = ",".join(map(str, range(ids)))
    lines = ["@relation bags", f"@attribute id {{{names}}}", "@attribute bag relational"]
    lines += [f"@attribute f{column} numeric" for column in range(len(bags.features))]
    lines += ["@end bag", "@attribute class {0,1}", "@data"]
    for number, (values, label) in enumerate(zip(bags, bags.labels, strict=True)):
        rows = "\\n".join(",".join(map(repr, row)) for row in values.tolist())
        lines.append(f'{number},"{rows}",{label}')
    path.write_text("\n".join(lines) + "\n")


def seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_weka(peer, training, test):
    """With its default options. The time includes Java's start."""
    with tempfile.TemporaryDirectory() as folder:
        training_file, test_file = Path(folder, "training.arff"), Path(folder, "test.arff")
        write_arff(training, len(training), training_file)
        write_arff(test, len(training), test_file)
        command = ["java", "-cp", JAR, peer, "-t", training_file, "-T", test_file, "-p", "0"]
        began = seconds_of_children()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds = seconds_of_children() - began
    # A bag's line is its number, its class, the prediction and more.
    rows = [line.split() for line in done.stdout.splitlines() if line.strip()[:1].isdigit()]
    if len(rows) != len(test):
        raise SystemExit(f"{peer} did not predict every bag:\n{done.stdout}{done.stderr}")
    return Outcome(sum(row[1] == row[2] for row in rows), seconds)


def run_ours(name, training, test, calibrate):
    (method,) = make_methods([name], {"calibrate": calibrate})
    began = time.process_time()
    model = train(method, training)
    right = np.count_nonzero(model.score(test).predictions == model.target.encode(test))
    return Outcome(right, time.process_time() - began)


def compare(name, folds):
    """Two rows: ours with one fit, as Weka makes, and ours with the five more that calibration takes."""
    bags = read_bags(path_of("musk1"))
    (method,) = make_methods([name], {})
    design = Folds.of(bags, TrainingSet.of(bags, method)).in_folds(method.target_of(bags), FOLDS, 1, method.seed)
    train(method, bags.take(design.repeats[0][0].test))  # so that no fold pays for the imports
    theirs, ours, tested = [], {False: [], True: []}, 0
    for split in design.repeats[0][:folds]:
        training, test = bags.take(split.training), bags.take(split.test)
        theirs.append(run_weka(PEERS[name], training, test))
        for calibrate, outcomes in ours.items():
            outcomes.append(run_ours(name, training, test, calibrate))
        tested += len(test)
    their_right, their_seconds = np.sum(theirs, axis=0)
    for calibrate, outcomes in ours.items():
        right, seconds = np.sum(outcomes, axis=0)
        yield [
            name if calibrate else f"{name} --no-calibrate",
            f"{len(theirs)} ({tested})",
            f"{100 * right / tested:.1f} / {100 * their_right / tested:.1f}",
            f"{seconds / len(theirs):.2f} / {their_seconds / len(theirs):.2f}",
            f"{their_seconds / seconds:.1f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", type=int, choices=range(1, FOLDS + 1), default=FOLDS, help="run only the first so many"
    )
    folds = parser.parse_args().folds
    if not available(["musk1"]):
        return
    if reason := why_not():
        print(f"Skipped: {reason}")
        return
    rows = [row for name in PEERS for row in compare(name, folds)]
    head = ["method", "folds (bags)", "accuracy, %: ours / Weka", "seconds a fold: ours / Weka", "times faster"]
    table("Beside Weka on Musk1", head, rows)


if __name__ == "__main__":
    main()

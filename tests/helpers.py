"""Small seeded data, and the command as a user runs it."""

import csv
import io
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from milcli.data.dataset import Dataset
from milcli.data.instances import InMemory
from milcli.data.schema import Field, Schema
from milcli.io import dataset_of
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.report.export import write_bags

ROOT = Path(__file__).parents[1]
TRAIN, TEST = ROOT / "sample_data" / "train.csv", ROOT / "sample_data" / "test.csv"
# This tree's code, in any folder and any environment, whichever copy is installed.
PRELUDE = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
MIL = [sys.executable, "-c", PRELUDE + "from milcli.cli.main import main; main()"]


def bags_of(matrices):
    dataset = dataset_of(matrices)
    return Preprocessor.fit(dataset).transform(dataset)


def dataset_from(matrix, offsets, columns, names):
    """Of plain numbers, and of other columns."""
    schema = Schema(tuple(Field(name, kind=columns[name].kind if name in columns else "number") for name in names))
    ids = np.array([f"b{bag}" for bag in range(len(offsets) - 1)], object)
    return Dataset(InMemory(matrix), np.array(offsets), {"bag": ids}, schema, columns=columns)


def toy(count=40, classes=2, seed=0, gap=3.0, width=4):
    """Normal clouds. Each bag of class k, except class 0 of two, has one witness `gap` out along axis k."""
    random = np.random.default_rng(seed)
    targets = np.arange(count) % classes
    matrices, witnesses = [], []
    for target in targets:
        bag = random.standard_normal((random.integers(1, 7), width))
        witness = (np.arange(len(bag)) == random.integers(len(bag))) & (classes > 2 or target == 1)
        bag[witness] = bag[witness] / 2 + gap * np.eye(width)[target]
        matrices.append(bag.round(4))
        witnesses += witness.tolist()
    as_text = np.vectorize(str, otypes=[object])
    bags = bags_of(matrices).with_columns(label=as_text(targets))
    return replace(bags, instance_table={"instance_label": as_text(np.array(witnesses, int))})


def changed(bags, change):
    """With `change` applied to the matrix of all instances."""
    return bags.holding(change(bags.instances.matrix().copy()))


def labelled(bags, labels):
    return bags.with_columns(label=np.array([str(label) for label in labels], object))


def named(bags, prefix):
    return bags.with_columns(bag=np.array([f"{prefix}{number}" for number in range(len(bags))], object))


def in_groups(bags, first=0):
    """Of four bags each."""
    return bags.with_columns(group=np.array([f"p{first + bag // 4}" for bag in range(len(bags))], object))


def joined(*parts):
    """One after another, with new ids from 0."""
    return labelled(bags_of([bag for part in parts for bag in part]), np.concatenate([part.labels for part in parts]))


def saved(bags, path):
    with Path(path).open("w", encoding="utf-8") as stream:
        write_bags(bags, stream, "jsonl" if str(path).endswith("jsonl") else "csv")
    return path


def process(*arguments, **options):
    """The real command, in a process of its own."""
    return subprocess.run([*MIL, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=120, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def scores_of(text):
    return {row["bag"]: float(row["score"]) for row in rows_of(text)}

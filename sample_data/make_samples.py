"""Write the sample files: bags of handwritten digits, positive if they hold a 3. Needs scikit-learn."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from milcli.data.arrays import offsets_of
from milcli.data.dataset import Dataset
from milcli.data.instances import InMemory
from milcli.data.schema import Schema
from milcli.report.export import write_bags

WITNESS = 3
BAGS = {"train": 80, "test": 40}


def text(values):
    return np.array([str(value) for value in values], dtype=object)


def make_bags(name, count, digits, witnesses, others, random):
    """Every other bag is positive, with one or two witnesses. No image is drawn twice."""
    labels = 1 - np.arange(count) % 2
    bags = []
    for label in labels:
        size, found = random.integers(3, 9), label * random.integers(1, 3)
        images = [next(witnesses if position < found else others) for position in range(size)]
        bags.append(random.permutation(images))
    images = np.concatenate(bags)
    return Dataset(
        InMemory(digits.data[images]),
        offsets_of([len(bag) for bag in bags]),
        {"bag": text(f"{name}-{bag + 1:02}" for bag in range(count)), "label": text(labels)},
        Schema.of_numbers(digits.feature_names),
        instance_table={
            "instance": text(f"image-{image}" for image in images),
            "instance_label": text((digits.target[images] == WITNESS).astype(int)),
        },
    )


def main():
    digits, random = load_digits(), np.random.default_rng(0)
    witnesses = iter(random.permutation(np.flatnonzero(digits.target == WITNESS)))
    others = iter(random.permutation(np.flatnonzero(digits.target != WITNESS)))
    for name, count in BAGS.items():
        bags = make_bags(name, count, digits, witnesses, others, random)
        for format in ("csv", "jsonl"):
            with (Path(__file__).parent / f"{name}.{format}").open("w", newline="") as stream:
                write_bags(bags, stream, format)


if __name__ == "__main__":
    main()

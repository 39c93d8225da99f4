"""Large, seeded data with a known answer.

Instances are points of a 6-dimensional normal cloud, turned into 64 noisy features by one fixed linear map.
A witness lies near one of two opposite centres, so no hyperplane separates witnesses from the rest.
Each positive bag has one to three witnesses, or that many for each 400 instances.
"""

import numpy as np

from benchmarks.common import OUT
from milcli.api.inputs import encoded
from milcli.data.arrays import offsets_of
from milcli.data.dataset import Dataset
from milcli.data.instances import InMemory
from milcli.data.schema import Schema, numbered_features

FEATURES, HIDDEN, BAG_SIZE = 64, 6, 40


def planted(instances, seed=0, bag_size=BAG_SIZE, every=2, distance=4.0):
    """One bag in `every` is positive."""
    random = np.random.default_rng(seed)
    count = instances // bag_size
    positive = np.arange(count) % every == 1
    numbers = positive * random.integers(1, 4, count) * max(1, bag_size // 400)
    witnesses = random.permuted(np.arange(bag_size) < numbers[:, None], axis=1).ravel()
    hidden = random.standard_normal((len(witnesses), HIDDEN))
    sides = random.choice([-1.0, 1.0], (witnesses.sum(), 1))
    hidden[witnesses] = 0.5 * hidden[witnesses] + sides * distance / np.sqrt(HIDDEN)
    values = hidden @ np.random.default_rng(64).standard_normal((HIDDEN, FEATURES))
    values += 0.5 * random.standard_normal(values.shape)
    ids, labels = np.array([f"b{bag}" for bag in range(count)], object), np.where(positive, "1", "0").astype(object)
    dataset = Dataset(
        InMemory(values.round(4)),
        offsets_of(np.full(count, bag_size)),
        {"bag": ids, "label": labels},
        Schema.of_numbers(numbered_features(FEATURES)),
        instance_table={"instance_label": np.where(witnesses, "1", "0").astype(object)},
    )
    return encoded(dataset)


def file(instances, seed=0, bag_size=BAG_SIZE, **more):
    """As CSV, written once."""
    path = OUT / f"planted-{'-'.join(map(str, [instances, bag_size, seed, *more.values()]))}.csv"
    if not path.exists():
        OUT.mkdir(exist_ok=True)
        bags = planted(instances, seed, bag_size, **more)
        known = [np.repeat(np.arange(len(bags)), bag_size), np.repeat(bags.labels, bag_size), bags.instance_labels]
        table = np.column_stack([*(column.astype(float) for column in known), bags.instances.matrix()])
        header = ",".join(["bag", "label", "instance_label", *bags.features])
        partial = path.with_suffix(".part")
        np.savetxt(partial, table, fmt=["%d"] * 3 + ["%.4f"] * FEATURES, delimiter=",", header=header, comments="")
        partial.rename(path)
    return path

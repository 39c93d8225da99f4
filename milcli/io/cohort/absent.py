"""Bags that a label table lists and the data lacks. They may be in another file, such as a holdout."""

from collections import Counter
from dataclasses import replace

import numpy as np

from milcli.data.dataset import Dataset
from milcli.errors import quoted, warn

MOST_LABELS = 10  # that a warning lists


def apart(training: Dataset, holdout: Dataset) -> tuple[Dataset, Dataset]:
    """Where both share a label table, an id belongs to the one that has its rows; or if neither has, to training."""
    held_out = set(holdout.ids[~holdout.marked("absent")])
    training = _without_absent(training, held_out)
    if training.unmatched and holdout.unmatched:
        training = replace(
            training, unmatched=training.unmatched._replace(ids=training.unmatched.ids & holdout.unmatched.ids)
        )
    return training, _without_absent(holdout, set(training.ids))


def _without_absent(dataset: Dataset, ids: set[str]) -> Dataset:
    return dataset.where(~(dataset.marked("absent") & np.array([bag in ids for bag in dataset.ids], bool)))


def warn_of_absent_ids(dataset: Dataset) -> None:
    absent = len(set(dataset.ids[dataset.marked("absent")]))
    if not absent:
        return
    count = len(set(dataset.ids))
    if 2 * absent > count:
        warn(
            f"{dataset.source}: {absent:,} of the label table's {count:,} ids have no row here, and count as bags in "
            "which nothing happened. If their rows are in another file, give that too."
        )


def warn_of_missing_files(dataset: Dataset) -> None:
    """Slides that failed to process are seldom a random sample, so the warning counts them by label."""
    if not dataset.unmatched or not dataset.unmatched.ids:
        return
    source, labels, ids = dataset.unmatched
    missing, every = Counter(labels[bag] for bag in ids), sorted(Counter(labels.values()).items())
    shares = ", ".join(f"{missing[label]} of {count} {quoted(label)}" for label, count in every)
    by_label = f": {shares}" if len(every) <= MOST_LABELS else ""
    warn(
        f"{source}: {len(ids):,} of its {len(labels):,} labelled bags have no usable file{by_label}. "
        "Add the files, or remove their rows."
    )

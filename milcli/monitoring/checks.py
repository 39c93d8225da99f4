"""What is checked of training data before the work starts, and of the model that comes of it."""

import numpy as np

from milcli.data.arrays import dense
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.errors import listed, quoted, warn
from milcli.io import Layout
from milcli.io.cohort.absent import warn_of_absent_ids, warn_of_missing_files
from milcli.io.schema.groups import with_hidden_group
from milcli.io.schema.leaks import without_leaks
from milcli.methods import advice_after
from milcli.methods.method import Method
from milcli.methods.passes import is_large
from milcli.model.model import Model
from milcli.monitoring.giveaways import giveaways
from milcli.options import built
from milcli.preprocessing.cleaning import Cleaning
from milcli.targets import Target
from milcli.targets.metrics import TITLES
from milcli.training.training_set import TrainingSet

MANY_COPIES = 0.45  # of the bags, as when an export stands twice; fewer are just kept in their originals' folds
ABSURD = 300  # times as far out as a feature's ordinary values; a measurement seldom is, and a code such as 9999 is


def screened(dataset: Dataset, target: Target | None) -> Dataset:
    """Finds a hidden group, leaves out ids and copies of the label, and names any feature that may be one."""
    layout, y = built(Layout, dataset.layout), None if target is None else target.encode(dataset)
    if target is None or y is None:
        return without_leaks(dataset, None, layout)
    dataset = without_leaks(with_hidden_group(dataset, y, layout), y, layout)
    parts = filter(None, (dataset, dataset.covariates))
    if telling := [name for part in parts for name in giveaways(part, target, y) if not layout.keeps(name)]:
        warn(
            f"{dataset.source}: {listed(telling)} gives the label away by itself. If it is not known before the "
            "label is, drop it with --ignore-column; if it is, say so with --keep-column."
        )
    return dataset


def checked_training_set(dataset: Dataset, method: Method) -> TrainingSet:
    """Prepares the training set, and warns of copied bags and absurd values."""
    warn_of_absent_ids(dataset)
    warn_of_missing_files(dataset)
    training_set = TrainingSet.of(dataset, method)
    _warn_of_copies(training_set.bags, training_set)
    _warn_of_absurd_values(training_set.bags, training_set.cleaning)
    return training_set


def warn_if_useless(model: Model, bags: Bags) -> None:
    """Warns of a model that is no better than chance on its training bags, or gives them all one class."""
    metrics, name = model.record.out_of_fold, model.target.headline
    if metrics and metrics[name] is not None and model.record.beats_chance is False:
        warn(
            f"{bags.source}: out of fold, the model's {TITLES[name]} is {metrics[name]:.3f}, which on "
            f"{model.record.training.bags} bags may be no better than chance. "
            f"Check the labels, {advice_after(model.method)}."
        )
    elif model.target.names and (metrics or not is_large(bags)):
        predictions = (model.recorded_scores() if metrics else model.score(bags)).predictions
        if (predictions == predictions[0]).all():
            warn(
                f"The model predicts one class, {model.target.decode(predictions[:1])[0]!r}, for all training bags. "
                f"Use --class-weight balanced, {advice_after(model.method)}."
            )


def _warn_of_copies(bags: Bags, training_set: TrainingSet) -> None:
    order, originals = training_set.order, training_set.originals
    copies = np.flatnonzero(originals != np.arange(len(bags)))
    if len(copies) > MANY_COPIES * len(bags):
        first = copies[order[copies].argmin()]
        one, other = bags.ids[np.sort(order[[first, originals[first]]])]
        warn(
            f"{bags.source}: {len(copies)} of the {len(bags)} bags are copies of others, such as {quoted(other)} of "
            f"{quoted(one)}. Each stays in the same fold as its original. Remove them if they are there by mistake."
        )


def _warn_of_absurd_values(bags: Bags, cleaning: Cleaning) -> None:
    columns = cleaning.limited
    floor, ceiling, softness = (each[columns] for each in (cleaning.floor, cleaning.ceiling, cleaning.softness))
    for rows, values in bags.instances.blocks() if len(columns) else ():
        cells = dense(values[:, columns]).astype(float)
        absurd = np.argwhere(np.maximum(cells - ceiling, floor - cells) > ABSURD * softness)
        if len(absurd):
            row, column = absurd[0]
            warn(
                f"{bags.place(rows.start + row)}: {quoted(bags.features[columns[column]])} is {cells[row, column]:g}, "
                "hundreds of times its ordinary values. It does the model no harm, but if it is a code for a missing "
                "value, give it with --missing-value."
            )
            return

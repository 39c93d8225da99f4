"""What a user should know of the training data, and of the model that comes of it."""

import numpy as np

from milcli.data.arrays import Array, dense
from milcli.data.bags import Bags
from milcli.errors import listed, quoted, warn
from milcli.methods import advice_after
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.monitoring.leaks import warn_of_leaks
from milcli.preprocessing.cleaning import Cleaning
from milcli.targets import Target
from milcli.training.training_set import TrainingSet


def checked_training_set(bags: Bags, method: Method, target: Target) -> TrainingSet:
    """Warns of leaks, copies and wild values."""
    warn_of_leaks(bags, target)
    training_set = TrainingSet.of(bags, method)
    _warn_of_copies(bags, training_set)
    _warn_of_wild_values(bags, training_set.cleaning)
    return training_set


def warn_if_no_better_than_chance(model: Model, source: str) -> None:
    metrics, name = model.record.out_of_fold, model.target.headline
    if metrics and metrics[name] is not None and model.record.beats_chance is False:
        warn(
            f"{source}: out of fold, the model's {name.upper()} is {metrics[name]:.3f}, which on "
            f"{model.record.training.bags} bags may be no better than chance. "
            f"Check the labels, {advice_after(model.method)}."
        )


def _warn_of_copies(bags: Bags, training_set: TrainingSet) -> None:
    copies = np.flatnonzero(training_set.originals != np.arange(len(bags)))
    if len(copies):
        first = copies[training_set.order[copies].argmin()]
        one, other = bags.ids[np.sort(training_set.order[[first, training_set.originals[first]]])]
        warn(
            f"{bags.source}: {len(copies)} of the {len(bags)} bags are copies of others, such as {quoted(other)} of "
            f"{quoted(one)}. Each stays in the same fold as its original. Remove them if they are a slip."
        )


def _warn_of_wild_values(bags: Bags, cleaning: Cleaning) -> None:
    columns = cleaning.limited
    if not len(columns):
        return
    count, worst, place = 0, 0.0, (0, 0, 0.0)
    for rows, values in bags.instances.blocks():
        cells = dense(values[:, columns]).astype(float)
        excess = np.nan_to_num(np.maximum(cells - cleaning.ceiling[columns], cleaning.floor[columns] - cells))
        count += int((excess > 0).sum())
        if excess.max() > worst:
            row, column = _position_of_largest(excess)
            worst, place = excess.max(), (rows.start + row, columns[column], cells[row, column])
    row, column, value = place
    others = (
        f" {count - 1} more in {listed([bags.features[at] for at in columns], 3)} are as wild." if count > 1 else ""
    )
    warn(
        f"{bags.place(row)}: {quoted(bags.features[column])} is {value:g}, far from all its ordinary values.{others} "
        "The model draws such values in. Correct them if they are faults, or keep them with --scale standard."
    )


def _position_of_largest(values: Array) -> tuple[int, int]:
    row, column = divmod(int(values.argmax()), values.shape[1])
    return row, column

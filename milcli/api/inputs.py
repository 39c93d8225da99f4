"""How the workflows read data, by itself or for a model, and how they load a model."""

import os
import pathlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from milcli import io
from milcli.api.docstrings import with_options
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.schema import Schema
from milcli.errors import InputError
from milcli.evaluation.valueless import scorable, without_valueless
from milcli.io import Layout, Reading, is_frame
from milcli.io.cohort.absent import apart, warn_of_absent_ids
from milcli.model.model import Model
from milcli.options import RESOURCES, archived, built, check_names, given, option, size, size_in_bytes, values_of
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.store import archive
from milcli.store.atomic import is_file
from milcli.targets import TASKS, Target, Task, thresholds

if TYPE_CHECKING:  # `predict` starts sooner without the methods
    from milcli.methods.method import Method

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Any  # a path, a frame, or what `read_bags` gave
Tables: TypeAlias = Any  # a path or a frame, or a list of those

_FROM_TEXT: dict[str, Any] = {"bool": lambda text: text.lower() == "true", "int": int, "float": float}


@dataclass(frozen=True)
class Budget:
    memory: str = option("2G", "A limit on the memory for data, such as 500M or 8G.", size, "SIZE", group=RESOURCES)


@with_options(Layout, Budget)
def read_bags(
    *paths: Source,
    labels: Tables = None,
    positive_label: str | None = None,
    impute: bool = True,
    task: str | None = None,
    **layout: Any,
) -> Bags:
    """Read a sequence of matrices, one per bag, with the attributes `labels`, `ids`, `groups` and `features`.

    Parameters
    ----------
    *paths : path or DataFrame
        Files and folders, or one pandas or polars frame with one row per instance.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.
    positive_label : str, optional
        With `row_labels`, which label is the positive one.
    task : str, optional
        What the labels are, as for `train`.
    impute : bool
        If True, missing values are NaN. If False, they are refused.

    Examples
    --------
    >>> import milcli
    >>> bags = milcli.read_bags("sample_data/train.csv")
    >>> len(bags), bags[0].shape[1], bags.labels[0]
    (80, 64, '1')
    """
    check_names(layout, Layout, Budget)
    return encoded(read(paths, replace(for_a_look(layout, labels, positive_label, task), impute=impute)))


def encoded(dataset: Dataset) -> Bags:
    """By a preprocessor of its own, which adds no summaries."""
    return Preprocessor.fit(dataset, plain=True).transform(dataset)


def read(sources: Sequence[Source], reading: Reading) -> Dataset:
    if all(isinstance(each, str | os.PathLike) for each in sources):
        dataset = io.read_dataset([os.fspath(each) for each in sources], reading)
    elif len(sources) > 1:
        raise InputError("Give names of files and folders, or else one frame. Join the frames first.")
    elif isinstance(sources[0], Bags):
        dataset = sources[0].as_dataset()
    else:
        dataset = io.read_dataset(sources[0], reading)
    return replace(dataset, layout=archived(values_of(reading.layout)))


def read_for(model: Model, sources: Sequence[Source], reading: Reading) -> Bags:
    """The bags that the model can score."""
    dataset = read(sources, for_model(reading, model))
    warn_of_absent_ids(dataset)
    return scorable(dataset, model)


def with_holdout(dataset: Dataset, source: Source, reading: Reading, target: Target) -> tuple[Dataset, Dataset | None]:
    """The training bags, and the bags of `source` if there is one, which is read as they were."""
    if source is None:
        return dataset, None
    as_in_training = replace(reading, layout=Layout()).like(dataset.schema, reading.layout)
    training, holdout = apart(dataset, without_valueless(read([source], as_in_training)))
    target.encode(holdout)  # an unknown label is refused before the long work
    return training, holdout


def is_on_disk(source: Source) -> bool:
    """Whether it is a file or a folder, which can be read again and by other processes."""
    return isinstance(source, str | os.PathLike) and (is_file(os.fspath(source)) or pathlib.Path(source).is_dir())


def reading_of(options: dict[str, Any], labels: Tables, **more: Any) -> Reading:
    """The data gets a quarter of the memory."""
    memory = size_in_bytes(built(Budget, given(options, Budget)).memory) / 4
    several = [labels] if is_frame(labels) or isinstance(labels, str | os.PathLike) else labels or []
    tables = tuple(each if is_frame(each) else os.fspath(each) for each in several)
    return Reading(layout=built(Layout, given(options, Layout)), labels=tables, memory=memory, **more)


def for_methods(reading: Reading, methods: Sequence["Method"], sets: int = 1) -> Reading:
    kind = TASKS[methods[0].task]
    return replace(
        reading,
        impute=methods[0].impute,
        positive_label=methods[0].positive_label,
        needs_positive_label=any(each.needs_positive_label and "positive_label" in kind.offers for each in methods),
        outcomes=kind.outcomes,
        memory=methods[0].memory_bytes / 4 / sets,
    )


def for_model(reading: Reading, model: Model) -> Reading:
    return replace(
        reading.like(model.preprocessor.schema, built(Layout, model.record.layout)),
        impute=model.cleaning.fill is not None and reading.impute,
        positive_label=model.target.positive_label,
        outcomes=model.target.outcomes,
    )


def for_a_look(options: dict[str, Any], labels: Tables, positive: str | None, task: str | None) -> Reading:
    """Labels and values may be missing."""
    named, outcomes = None if positive is None else str(positive), target_kind(task).outcomes
    return reading_of(options, labels, use_labels="optional", positive_label=named, outcomes=outcomes)


def target_kind(task: str | None) -> type[Target]:
    return TASKS[built(Task, {"task": task}).task]


def python_types(schema: Schema, model: Model) -> tuple[str, str]:
    """Those of the ids and of the labels in the frame that was read, or else of the model's labels. Files give text."""
    bag, label = schema.find("bag"), schema.find("label")
    is_typed = label is not None and label.dtype != "str"
    return bag.dtype if bag else "str", label.dtype if label and is_typed else model.record.label_type


def typed(cells: Sequence[Any], dtype: str) -> list[Any]:
    """Ids or labels in the type that Python gave them in, if they all fit it."""
    try:
        return [_FROM_TEXT[dtype](cell) if isinstance(cell, str) else cell for cell in cells]
    except (KeyError, ValueError):
        return list(cells)


def load(path: Path, layout: Layout, threshold: float | str | None = None, impute: bool | None = None) -> Model:
    model = archive.load(os.fspath(path))
    model = replace(model, preprocessor=model.preprocessor.given(values_of(layout)))
    if impute:
        model = model.imputing()
    if threshold is None:
        return model
    if "threshold" not in model.target.offers or model.calibration is None:
        raise InputError("--threshold needs a calibrated model of two classes, or of several labels. Leave it out.")
    try:
        cut = thresholds.logit(thresholds.probability(threshold))
    except ValueError as error:
        raise InputError(
            f"--threshold cannot be {threshold!r} for a saved model: it must be {error}. Only mil train takes rules."
        ) from None
    return replace(model, threshold=np.full(model.target.outputs, cut))

"""`read_bags`: the command's readers, with keywords for its flags."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from milcli import io
from milcli.data.bags import Bags
from milcli.errors import InputError
from milcli.io.frames import is_frame
from milcli.methods.method import Method
from milcli.options import built, declared, parsed
from milcli.targets import TASKS

Path = str | os.PathLike[str]


def read_bags(
    *paths: Any,
    labels: Path | Sequence[Path] | None = None,
    positive_label: str | None = None,
    impute: bool = False,
    task: str | None = None,
    **layout: Any,
) -> Bags:
    """A sequence of matrices, one a bag, with `labels`, `ids`, `groups` and `features`.

    `paths` are files and folders, or one pandas or polars frame with one row an instance. The keywords are the flags
    of `mil train`. With `impute`, missing values are read as NaN.
    """
    check_names(io.Layout, layout)
    tables = [labels] if isinstance(labels, str | os.PathLike) else [] if labels is None else labels
    if is_frame(tables):
        raise InputError("labels takes a file's name. Merge a frame of labels into the data's, or pass y to fit.")
    reading = io.Reading(
        layout=built(io.Layout, layout),
        labels=tuple(os.fspath(table) for table in tables),
        use_labels="optional",
        allow_missing=impute,
        positive_label=None if positive_label is None else str(positive_label),
        label_kind=TASKS[parsed(Method, {"task": task})["task"]].label_kind,
    )
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return io.read_bags([os.fspath(path) for path in paths], reading)
    if len(paths) > 1:
        raise InputError("read_bags takes names of files and folders, or else one frame. Join the frames first.")
    return io.read_frame(paths[0], reading)


def check_names(holder: Any, names: Iterable[str]) -> None:
    for name in names:
        if name not in declared(holder):
            raise InputError(f"There is no option {name!r}. Choose from {', '.join(declared(holder))}.")

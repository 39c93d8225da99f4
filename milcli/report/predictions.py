"""Scores -> the rows of `mil predict`, as CSV or JSON-lines."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from milcli.data.arrays import Array, segment_argmax
from milcli.data.bags import Bags
from milcli.model.scores import Scores
from milcli.report.text import csv_cell

if TYPE_CHECKING:
    from milcli.evaluation.assessment import Assessment

Table = dict[str, Sequence[Any]]  # one entry a column


def bag_table(bags: Bags, scores: Scores, every_class: bool = False) -> Table:
    target, probabilities = scores.target, scores.probabilities
    if probabilities is None:
        probabilities = np.full((len(bags), len(target.names) or 1), None)
    shown = scores.leading if target.positive_label is None else 1
    table: Table = {
        "bag": bags.ids.tolist(),
        "prediction": target.decode(scores.predictions),
        "score": scores.reported.tolist(),
        "probability": probabilities[np.arange(len(bags)), shown].tolist(),
        "key_instance": bags.instance_names(scores.key_instances).tolist(),
    }
    table |= {name: column.tolist() for name, column in scores.forecasts.items()}
    several = not (target.numeric or target.exclusive)
    if every_class or several:
        table |= _by_name("probability", target.names, probabilities)
    if several:
        keys = [bags.instance_names(segment_argmax(values, bags.offsets)) for values in scores.instances.T]
        table |= _by_name("score", target.names, scores.bags)
        table |= _by_name("key_instance", target.names, np.column_stack(keys))
    return table


def instance_table(bags: Bags, scores: Scores, rows: Array) -> Table:
    table: Table = {
        "bag": bags.ids[bags.bag_of(rows)].tolist(),
        "instance": bags.instance_names(rows).tolist(),
        "score": scores.reported_instances[rows].tolist(),
    }
    target = scores.target
    if not (target.numeric or target.exclusive):
        table |= _by_name("score", target.names, scores.instances[rows])
    if bags.parts is not None:
        table["part"] = bags.parts[rows].tolist()
    if bags.coordinates is not None:
        for name, values in zip("xy", bags.coordinates[rows].T.astype(float), strict=True):
            table[name] = [
                int(value) if value.is_integer() else None if value != value else value for value in values.tolist()
            ]
    table["evidence"] = scores.reported_evidence[rows].tolist()
    if target.outputs > 1 and scores.evidence is not None:
        table |= _by_name("score", target.names, scores.instances[rows])
        table |= _by_name("evidence", target.names, scores.evidence[rows])
    return table


def blanked(table: Table, blank: Array) -> Table:
    """In these rows, only the ids stay."""
    if not blank.any():
        return table
    results = [name for name in table if name not in ("bag", "instance", "part", "x", "y")]
    return table | {
        name: [None if off else cell for cell, off in zip(table[name], blank, strict=True)] for name in results
    }


def joined(tables: Sequence[Table]) -> Table:
    names = list(dict.fromkeys(name for table in tables for name in table))
    whole = [with_columns(table, names) for table in tables]
    return {name: [cell for table in whole for cell in table[name]] for name in names}


def out_of_fold_tables(assessments: list["Assessment"]) -> list[Table]:
    every_class = len({each.target for each in assessments}) == 1 and len(assessments[0].target.names) > 2
    return [table for each in assessments for table in _repeats(each, every_class)]


def _repeats(assessment: "Assessment", every_class: bool) -> Iterator[Table]:
    for repeat, (tested, folds, scores) in enumerate(assessment.repeats):
        bags = assessment.bags.take(tested)
        assert bags.labels is not None
        run = {
            "method": assessment.method,
            "data": bags.source,
            "label_noise": assessment.label_noise,
            "repeat": repeat,
        }
        yield {
            **bag_table(bags, scores, every_class),
            "label": bags.labels.tolist(),
            "fold": folds.tolist(),
            **{name: [value] * len(bags) for name, value in run.items()},
            **({} if bags.fold_groups is None else {"group": bags.fold_groups.tolist()}),
        }


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """Those that it lacks are empty."""
    return {name: table.get(name, [None] * len(table["bag"])) for name in names}


def header(names: Sequence[str], format: str) -> str:
    return _csv([[*map(csv_cell, names)]]) if format == "csv" else ""


def rows(table: Table, format: str) -> str:
    if format == "csv":
        return _csv(zip(*([*map(_cell, column)] for column in table.values()), strict=True))
    return "".join(json.dumps(record) + "\n" for record in records(table))


def records(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, map(_rounded, row), strict=True)) for row in zip(*table.values(), strict=True)]


def _by_name(prefix: str, names: tuple[str, ...], columns: Array) -> Table:
    return {f"{prefix}_{name}": column.tolist() for name, column in zip(names, columns.T, strict=True)}


def _csv(cells: Any) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


def _cell(value: Any) -> Any:
    return csv_cell(value) if isinstance(value, str) else _rounded(value)


def _rounded(value: Any) -> Any:
    """The last digits depend on how the bags were batched, and mean nothing."""
    return float(f"{value:.10g}") if isinstance(value, float) else value

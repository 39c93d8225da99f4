"""Scores -> the rows of `mil predict`, as CSV or JSON-lines."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from milcli.data.arrays import Array, segment_argmax, texts
from milcli.data.bags import Bags
from milcli.data.labels import spelled
from milcli.model.scores import Scores
from milcli.report.text import csv_cell, plain_number
from milcli.targets.categorical import by_name

if TYPE_CHECKING:
    from milcli.evaluation.assessment import Assessment

Table = dict[str, Sequence[Any]]  # one entry per column
_NAMING = ("bag", "cutoff", "instance", "part", "x", "y")


def bag_table(bags: Bags, scores: Scores, every_class: bool = False) -> Table:
    def keys(output: int) -> Array:
        return _names(bags, segment_argmax(scores.instances[:, output], bags.offsets))

    own = scores.target.columns(scores.bags, scores.logits, keys, every_class)
    columns = {"score": scores.reported, "probability": own["probability"]}
    columns |= {"key_instance": _names(bags, scores.key_instances)} | scores.forecasts | own
    columns["novelty"] = np.full(len(bags), None) if scores.novelty is None else scores.novelty
    table: Table = {"bag": bags.ids.tolist(), "prediction": scores.target.decode(scores.predictions)}
    return table | _lists(columns) | _cutoffs(bags)


def instance_table(bags: Bags, scores: Scores, rows: Array) -> Table:
    table: Table = {
        "bag": bags.ids[bags.bag_of(rows)].tolist(),
        "instance": _names(bags, rows).tolist(),
        "score": scores.reported_instances[rows].tolist(),
    }
    target = scores.target
    if "several_labels" in target.offers:
        table |= _lists(by_name("score", target.output_names, scores.instances[rows]))
    if "part" in bags.instance_table:
        table["part"] = bags.instance_table["part"][rows].tolist()
    if bags.coordinates is not None:
        for name, values in zip("xy", bags.coordinates[rows].T.astype(float), strict=True):
            table[name] = list(map(plain_number, values.tolist()))
    table["evidence"] = scores.reported_evidence[rows].tolist()
    if target.outputs > 1 and scores.evidence is not None:
        table |= _lists(by_name("score", target.output_names, scores.instances[rows]))
        table |= _lists(by_name("evidence", target.output_names, scores.evidence[rows]))
    return table | _cutoffs(bags, bags.bag_of(rows))


def _names(bags: Bags, rows: Array) -> Array:
    """The names of these instances. The blank row of an empty bag has the name None."""
    names, is_empty = bags.instance_names(rows), bags.marked("empty")[bags.bag_of(rows)]
    return np.where(is_empty, texts([None]), names) if is_empty.any() else names


def _cutoffs(bags: Bags, chosen: Array | slice = slice(None)) -> Table:
    """The column of cutoffs, if any id has several."""
    if bags.cutoffs is None or not bags.marked("recurs").any():
        return {}
    return {"cutoff": np.datetime_as_string(bags.cutoffs[chosen], "auto").tolist()}


def blanked(table: Table, blank: Array) -> Table:
    """Blank the results in these rows, and set their novelty to 1. Their ids stay."""
    if not blank.any():
        return table
    results = {name: texts(column) for name, column in table.items() if name not in _NAMING}
    for name, column in results.items():
        column[blank] = 1.0 if name == "novelty" else None
    return table | _lists(results)


def with_blank_rows(table: Table, names: Table, scored: Array) -> Table:
    """Add a blank row wherever `scored` is False. `names` are the columns of ids, which cover all rows."""
    if not scored.all():
        positions = np.where(scored, np.cumsum(scored) - 1, -1)
        table = {name: np.append(texts(column), [None])[positions].tolist() for name, column in table.items()}
    return table | names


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
        outcomes = {role: list(map(spelled, bags.bag_table[role])) for role in assessment.target.outcomes}
        table = bag_table(bags, scores, every_class)
        novelty = table.pop("novelty")
        table["label"] = assessment.target.describe(bags).tolist()
        table["fold"] = folds.tolist()
        table["method"] = [assessment.method] * len(bags)
        table["data"] = [bags.source] * len(bags)
        table["label_noise"] = [assessment.label_noise] * len(bags)
        table["repeat"] = [repeat] * len(bags)
        if bags.fold_groups is not None:
            table["group"] = bags.fold_groups.tolist()
        table |= outcomes
        if scores.novelty is not None:
            table["novelty"] = novelty
        yield table


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """The table with exactly these columns. Those that it lacks are empty."""
    return {name: table.get(name, [None] * len(table["bag"])) for name in names}


def header(names: Sequence[str], format: str) -> str:
    return _csv([[*map(csv_cell, names)]]) if format == "csv" else ""


def rows(table: Table, format: str) -> str:
    if format == "csv":
        return _csv(zip(*([*map(_cell, column)] for column in table.values()), strict=True))
    return "".join(json.dumps(record) + "\n" for record in records(table))


def records(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, map(_rounded, row), strict=True)) for row in zip(*table.values(), strict=True)]


def _lists(columns: dict[str, Array]) -> Table:
    return {name: column.tolist() for name, column in columns.items()}


def _csv(cells: Any) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


def _cell(value: Any) -> Any:
    return csv_cell(value) if isinstance(value, str) else _rounded(value)


def _rounded(value: Any) -> Any:
    """Round a float to 10 digits. Later digits depend on how the bags were batched."""
    return float(f"{value:.10g}") if isinstance(value, float) else value

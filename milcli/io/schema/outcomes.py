"""Checks the columns of labels early, so that their errors are shown together with those about other columns."""

import re
from collections import Counter
from contextlib import suppress

from milcli.data.labels import ask_for_positive, positive_of
from milcli.errors import InputError, listed, quoted
from milcli.io.cells.labels import classes_of
from milcli.io.layout import Reading
from milcli.io.names import flag_for, items_of, named
from milcli.io.schema.evidence import could_be_ids
from milcli.io.table import Table
from milcli.targets.follow_up import events_of

_LIKE_EVENTS = re.compile(
    r"(.*[\W_])?(censor\w*|cnsr|event|vital.?status|dead|death|deceased|(os|dss|dfs|pfs).?status)", re.I
)
_LIKE_TIMES = re.compile(r"(.*[\W_])?(time|survival|months|days|years|duration|tenure|follow.?up)([\W_].*)?", re.I)


def check(data: Table, table: Table | None, reading: Reading) -> list[InputError]:
    parts = [table, data] if table else [data]
    questions = []
    for role, references in reading.layout.references.items():
        if table and reading.needs(role) and role not in ("bag", "x", "y", "date"):
            found = [part.name(column) for part in parts for column in part.having(role)]
            wanted = items_of(references, table.names)
            if len(found) < len(wanted):
                name = next((name for name in wanted if not named(name, found)), wanted[0])
                message = f"{flag_for(role)} {quoted(name)} matches no column. The columns are {listed(table.names)}."
                questions.append(InputError(f"{table.where}: {message}"))
    if reading.use_labels == "ignored":
        return questions
    for role, kind in reading.outcomes.items():
        part = next((part for part in parts if part.having(role)), None)
        if part is None and named(role, [each.name(at) for each in parts for at in each.having("covariate")]):
            return [InputError(f"--covariates names {role!r}, which is the outcome. Leave it out.")]
        if part is None:
            if reading.use_labels == "required" and not questions:
                questions.append(_ask_for(role, parts[0]))
            continue
        columns = part.having(role)
        if len(columns) > 1 and kind != "list":
            names = listed([part.name(column) for column in columns])
            questions.append(InputError(f"{flag_for(role)} is given for {names}. Name one, or use --task multi-label."))
        for column in columns:
            is_indicator = kind == "list" and (len(columns) > 1 or part.fields[column].kind == "indicator")
            part.fields[column] = part.fields[column]._replace(kind="indicator" if is_indicator else kind)
        if reading.schema is None and reading.use_labels == "required":
            questions += _ask_about(part, columns[0], reading)
    return questions


def _ask_for(role: str, table: Table) -> InputError:
    """The error for a role that no column has. It suggests the last column that has two values."""
    if not table.special:
        return InputError(f"{table.source}: there is no {role} for these bags. Give a table with --labels FILE.")
    spare = [column for column in table.having("feature", "unused")[-20:] if not table.fields[column].why]
    pairs = [column for column in spare if len(set(table.cells(column).texts.distinct) - {""}) == 2]
    likely = table.name(pairs[-1]) if pairs and role != "time" else "NAME"
    flag = flag_for(role)
    advice = f"Name it with {flag}, or give a table of labels with --labels FILE"
    return InputError(f"{table.where}: no {role} column among {listed(table.names)}. {advice}.", [flag, likely])


def _ask_about(table: Table, column: int, reading: Reading) -> list[InputError]:
    field, cells = table.fields[column], table.cells(column)
    if field.kind == "class" and reading.needs_positive_label and reading.positive_label is None:
        with suppress(InputError):  # which is raised again when the labels are read
            counts = Counter(filter(None, classes_of(cells).array().tolist()))
            if len(counts) == 2 and positive_of(counts) is None:
                return [ask_for_positive(counts, table.source)]
    if field.role == "label" and field.kind == "number" and _LIKE_TIMES.fullmatch(field.name):
        for other in table.having("feature", "unused"):
            name = table.name(other)
            if _LIKE_EVENTS.fullmatch(name) and not table.fields[other].why and _holds_events(table, other, reading):
                message = (
                    f"{table.source}: the label looks like a time to an event, and {quoted(name)} says that some bags "
                    "have not had the event yet. A regression would get those wrong. Use --task survival, with "
                    "--time-column in place of --label-column, and --event-column. If the label is not such a time, "
                    f"give --keep-column {name!r}."
                )
                return [InputError(message)]
    return []


def _holds_events(table: Table, column: int, reading: Reading) -> bool:
    cells = table.cells(column).texts
    if reading.layout.keeps(table.name(column)) or not could_be_ids(cells):
        return False
    try:
        return set(events_of(cells.distinct, "event", table.source)) == {0, 1}
    except InputError:
        return False

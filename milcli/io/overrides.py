"""A repeated --label-column adds labels for multi-label. For any other task, the last one overrides the others."""

from dataclasses import replace

from milcli.errors import listed, warn
from milcli.io.layout import Reading
from milcli.io.names import position_of


def with_last_label_column(reading: Reading) -> Reading:
    """A column that was named as the label, and overridden, is ignored where the file has it."""
    layout, hints = reading.layout, reading.hints
    if reading.multi_label:
        return reading
    if len(set(layout.label_column)) > 1:
        warn(
            f"--label-column is given for {listed(layout.label_column)}. The last is the label. "
            "To learn several, use --task multi-label."
        )
    overridden = _overridden_names(layout.label_column) + _overridden_names(hints.label_column)
    layout = replace(layout, label_column=layout.label_column[-1:])
    hints = replace(hints, label_column=hints.label_column[-1:], ignore_column=hints.ignore_column + overridden)
    return replace(reading, layout=layout, remembered=hints)


def _overridden_names(columns: tuple[str, ...]) -> tuple[str, ...]:
    """A position is left out, since it may be meant for a file of another layout."""
    return tuple(column for column in columns if column != columns[-1] and position_of(column) is None)

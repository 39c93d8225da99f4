"""Tables and progress bars, with Rich. Escape codes go only to a terminal, and users' text is never markup."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from milcli.report.summaries import Sheet
from milcli.report.text import printable

BAR, PROSE = 20, 120  # characters


def show(sheets: list[Sheet]) -> None:
    terminal = sys.stdout.isatty()
    console = Console(force_terminal=terminal, width=None if terminal else 200)
    block = "#" if console.options.ascii_only else "█"
    with console.capture() as captured:
        for sheet in sheets:
            console.print(Text(printable(sheet.title), "bold"))
            if sheet.note:
                console.print(Text(printable(sheet.note)), width=min(console.width, PROSE))
            if sheet.rows:
                console.print(_table(sheet, block))
            console.print()
    print("\n".join(line.rstrip() for line in captured.get().rstrip().splitlines()))


def _table(sheet: Sheet, block: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_header=sheet.head is not None, show_edge=False, header_style="")
    for column, title in enumerate(sheet.head or ["", ""]):
        table.add_column(
            Text(printable(title)), justify="right" if sheet.is_numeric(column) else "left", overflow="fold"
        )
    for number, row in enumerate(sheet.rows):
        bar = [] if sheet.bars is None else [Text(block * round(BAR * sheet.bars[number]), "cyan")]
        table.add_row(*(Text(printable(cell)) for cell in row), *bar)
    return table


class ProgressBars(Progress):
    """Shows one bar for each running loop, and removes it when the loop ends."""

    def __init__(self) -> None:
        times = TimeElapsedColumn(), TextColumn("gone,"), TimeRemainingColumn(), TextColumn("left")
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), *times
        super().__init__(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def follow(self, items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
        task = self.add_task(description, total=total)
        try:
            for item in items:
                yield item
                self.advance(task)
        finally:
            self.remove_task(task)

"""mil convert"""

from typing import Any

from milcli.api.inputs import Budget
from milcli.api.inspect import convert
from milcli.cli.flags import Data, Format, Labels, Output, RowPositive, Task, with_flags
from milcli.cli.session import working
from milcli.io import Layout


@with_flags(Budget, Layout)
def run(
    data: Data,
    output: Output = "-",
    format: Format = None,
    labels: Labels = None,
    positive_label: RowPositive = None,
    task: Task = None,
    **options: Any,
) -> None:
    """Write any input as plain CSV, JSON-lines or Parquet. Missing values stay missing.

    \b
    Examples:
      mil convert musk1.arff -o musk1.csv
      mil convert slides/ --labels labels.csv -o slides.parquet
    """
    with working():
        convert(*data, output=output, format=format, labels=labels, positive_label=positive_label, task=task, **options)

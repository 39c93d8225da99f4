"""mil convert"""

from typing import Any

from milcli.cli.flags import Data, Format, Labels, Output, RowPositive, Task, with_flags
from milcli.cli.inputs import for_a_look
from milcli.cli.outputs import check_outputs
from milcli.cli.results import binary_output, format_of, text_output
from milcli.cli.session import working
from milcli.io import Layout, read_bags
from milcli.report import export, parquet


@with_flags(Layout)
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
    chosen = format_of(format, output)
    check_outputs([output], [*data, *(labels or [])])
    with working():
        bags = read_bags(data, for_a_look(options, labels, positive_label, task))
    if chosen == "parquet":
        with binary_output(output) as binary:
            parquet.write_bags(bags, binary)
    else:
        with text_output(output) as stream:
            export.write_bags(bags, stream, chosen)

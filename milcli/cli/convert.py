"""mil convert"""

from typing import Any

from milcli.cli.files import format_of, reading_of, text_output
from milcli.cli.flags import Data, Format, Labels, Output, RowPositive, with_flags
from milcli.cli.outputs import check_outputs
from milcli.readers import Layout, read_bags
from milcli.report.export import write_bags


@with_flags(Layout)
def run(
    data: Data,
    output: Output = "-",
    format: Format = None,
    labels: Labels = None,
    positive_label: RowPositive = None,
    **options: Any,
) -> None:
    """Write any input as plain CSV or JSON-lines. Missing values stay missing.

    \b
    Examples:
      mil convert musk1.arff -o musk1.csv
      mil convert slides/ --labels labels.csv -o slides.jsonl.gz
    """
    chosen = format_of(format, output)
    check_outputs([output], [*data, labels])
    reading = reading_of(options, labels, use_labels="optional", allow_missing=True, positive_label=positive_label)
    bags = read_bags(data, reading)
    with text_output(output) as stream:
        write_bags(bags, stream, chosen)

from pathlib import Path

import pytest

from milcli.data.arrays import segment_max
from tests.io.encoded import read_bags

SAMPLES = Path(__file__).parents[2] / "sample_data"


@pytest.mark.parametrize(("name", "count"), [("train", 80), ("test", 40)])
def test_both_formats_hold_the_same_bags(plain, name, count):
    table, lines = (read_bags([str(SAMPLES / f"{name}.{format}")]) for format in ("csv", "jsonl"))
    assert (plain(table), table.features, len(table)) == (plain(lines), lines.features, count)
    assert list(segment_max(table.instance_labels, table.offsets)) == list(table.labels)

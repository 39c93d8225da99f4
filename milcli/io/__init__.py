"""Files, pipes, folders and frames -> `Bags`. Each of the `formats` yields `Rows`, and `gather` makes bags of them."""

from milcli.io.file_kinds import kind_of_file
from milcli.io.formats import BAG_FILE
from milcli.io.in_memory import bags_of, texts_of
from milcli.io.layout import Layout, Reading
from milcli.io.read import read_bags, read_frame
from milcli.io.splits import read_splits
from milcli.io.streaming import map_bags

__all__ = [
    "BAG_FILE",
    "Layout",
    "Reading",
    "bags_of",
    "kind_of_file",
    "map_bags",
    "read_bags",
    "read_frame",
    "read_splits",
    "texts_of",
]

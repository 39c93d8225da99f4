"""Files, pipes, folders and frames -> `Dataset`.

Each of the `formats` yields tables, as batches of Arrow arrays, or arrays that stay in their files. `roles` picks their
columns, `tables` turns cells into rows, and `gather` makes bags of those.
"""

from milcli.io.file_kinds import kind_of_file
from milcli.io.folder import files_of
from milcli.io.formats import BAG_FILE
from milcli.io.formats.frames import is_frame
from milcli.io.in_memory import dataset_of, texts_of
from milcli.io.layout import Layout, Reading
from milcli.io.read import read_dataset
from milcli.io.splits import read_splits
from milcli.io.wrappers import bags_of, map_bags, read_bags, read_frame

__all__ = [
    "BAG_FILE",
    "Layout",
    "Reading",
    "bags_of",
    "dataset_of",
    "files_of",
    "is_frame",
    "kind_of_file",
    "map_bags",
    "read_bags",
    "read_dataset",
    "read_frame",
    "read_splits",
    "texts_of",
]

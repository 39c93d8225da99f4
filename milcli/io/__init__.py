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

__all__ = [
    "BAG_FILE",
    "Layout",
    "Reading",
    "dataset_of",
    "files_of",
    "is_frame",
    "kind_of_file",
    "read_dataset",
    "read_splits",
    "texts_of",
]

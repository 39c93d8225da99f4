"""Files, pipes, folders and frames -> `Dataset`.

`formats` gives sheets of cells, which `load` stacks into a `Table`. `schema` decides what each column is, `cells` types
its values, and `cohort` sorts the rows into bags. `read` puts these together.
"""

from milcli.io.cohort.splits import read_splits
from milcli.io.formats import BAG_FILE
from milcli.io.formats.folder import files_of
from milcli.io.formats.frames import is_frame
from milcli.io.in_memory import dataset_of
from milcli.io.layout import Layout, Reading
from milcli.io.read import read_dataset

__all__ = ["BAG_FILE", "Layout", "Reading", "dataset_of", "files_of", "is_frame", "read_dataset", "read_splits"]

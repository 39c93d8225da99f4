"""The registry of formats. A new one is a module here, and a line in `BINARY` or `TEXT`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath

from milcli.errors import InputError
from milcli.io.file_kinds import kind_of_text
from milcli.io.files import COMPRESSED, InputFile
from milcli.io.formats import arff, delimited, hdf5, jsonl, npy, npz, parquet, pytorch, xlsx
from milcli.io.layout import Reading
from milcli.io.rows import Rows
from milcli.io.text_table import TableReader


@dataclass(frozen=True)
class Format:
    read: Callable[[InputFile, Reading], Iterator[Rows]]  # yields no empty batch
    ending: str  # of a file's name, as a regular expression
    start: str | None = None  # of its bytes or its first line, which tells the format whatever the name
    one_bag: bool = False  # a file is a bag, whose id is the file's name
    read_table: TableReader | None = None  # if it can hold labels or splits

    def names(self, path: str) -> bool:
        return re.search(rf"\.(?:{self.ending})\Z", path, re.IGNORECASE) is not None

    def opens(self, head: str) -> bool:
        return self.start is not None and re.match(self.start, head, re.DOTALL) is not None


NPY = Format(npy.read, "npy", one_bag=True)
HDF5 = Format(hdf5.read, "h5|hdf5", r"\x89HDF\r\n\x1a\n", one_bag=True)
PYTORCH = Format(pytorch.read, "pth?", one_bag=True)
PARQUET = Format(parquet.read, "parquet|pq", r"PAR1[\x15\0]", read_table=parquet.read_table)
CSV = Format(delimited.read, f"[ct]sv{COMPRESSED}", read_table=delimited.read_table)

BINARY = (
    NPY,
    HDF5,
    PYTORCH,
    PARQUET,
    Format(npz.read, "npz", one_bag=True),
    Format(xlsx.read, "xls[xm]", r"PK\x03\x04.{26}xl/", read_table=xlsx.read_table),
)
TEXT = (
    Format(arff.read, f"arff{COMPRESSED}", r"(?i)@(relation|attribute)"),
    Format(jsonl.read, f"(?:jsonl?|ndjson){COMPRESSED}", r'\{\s*("|\}|$)|\[\s*([{\[\]]|$)'),
)
IN_FOLDERS = (*(each for each in BINARY if each.one_bag), PARQUET, CSV)

BAG_FILE = re.compile(rf"\.(?:{'|'.join(each.ending for each in IN_FOLDERS)})\Z", re.IGNORECASE)


def binary_format(file: InputFile) -> Format | None:
    """Only a plain file can have one, since their readers seek."""
    if not file.is_plain:
        return None
    head = file.head()
    if kind_of_text(head):
        return None
    by_start = [each for each in BINARY if each.opens(head.decode("latin-1"))]
    by_name = [each for each in BINARY if each.names(file.path) and (each.one_bag or b"\0" in head)]
    return next(iter(by_start + by_name), None)


def read_file(file: InputFile, reading: Reading) -> Iterator[Rows]:
    if binary := binary_format(file):
        return binary.read(replace(file, bag=id_of(file.path)) if binary.one_bag else file, reading)
    blocks = file.blocks(reading)
    first = next(blocks)
    opening = next((text for _, text in first.numbered() if not text.startswith("%")), "")
    possible = () if file.folder else TEXT
    format = next((each for each in possible if each.names(file.path) or each.opens(opening)), CSV)
    return format.read(replace(file, text=chain([first], blocks)), reading)


def table_reader(file: InputFile) -> TableReader:
    format = binary_format(file) or next((each for each in TEXT if each.names(file.path)), CSV)
    if format.read_table is None:
        raise InputError(f"{file.name}: labels and splits are not read from this format. Give CSV, xlsx or Parquet.")
    return format.read_table


def id_of(path: str) -> str:
    """File names are bytes, and under an ASCII locale Python leaves them undecoded."""
    name = BAG_FILE.sub("", PurePath(path).name)
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace").strip()

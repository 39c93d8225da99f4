"""The registry of formats. A new one is a module here, and an item in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import PurePath

from milcli.io.cells.numbers import is_number
from milcli.io.formats import arff, delimited, frames, hdf5, jsonl, parquet, raw, tensors, xlsx
from milcli.io.formats.arrays import ArrayFile
from milcli.io.formats.file_kinds import kind_of_text
from milcli.io.formats.files import COMPRESSED, Block, EmptyFileError, InputFile
from milcli.io.formats.sheet import Sheet
from milcli.io.layout import Reading

# For an empty bag among other bags, a format yields an `EmptyFileError`, so that the bag can be skipped.
Content = Sheet | ArrayFile | EmptyFileError


@dataclass(frozen=True)
class Format:
    read: Callable[[InputFile, Reading], Iterator[Content]]
    ending: str  # of a file's name, as a regular expression
    start: str | None = None  # a regular expression for its first bytes or line, which overrules the name
    is_binary: bool = True
    is_one_bag: bool = False  # whether a file is a bag, whose id is the file's name
    rank: int | None = None  # in a folder, the files of the lowest rank are the data; None if they never are

    def names(self, path: str) -> bool:
        return re.search(rf"\.(?:{self.ending})\Z", path, re.IGNORECASE) is not None

    def opens(self, head: str) -> bool:
        return self.start is not None and re.match(self.start, head, re.DOTALL) is not None


ANNDATA = Format(hdf5.refuse_anndata, "h5ad")
HDF5 = Format(hdf5.read, "h5|hdf5", r"\x89HDF\r\n\x1a\n", is_one_bag=True, rank=0)
PYTORCH = Format(tensors.read_pt, "pth?", is_one_bag=True, rank=0)
PARQUET = Format(parquet.read, "parquet|pq", r"PAR1[\x15\0]", rank=1)
CSV = Format(delimited.read, f"[ct]sv{COMPRESSED}", is_binary=False, rank=2)
PICTURE = Format(raw.read_picture, "png|jpe?g|tiff?", is_one_bag=True, rank=3)
DOCUMENT = Format(raw.read_document, "txt", is_binary=False, is_one_bag=True, rank=4)
SLIDE = Format(raw.refuse_slide, "svs|ndpi|mrxs|scn|bif|vsi|vm[su]|czi|qptiff|isyntax", is_one_bag=True, rank=5)
FORMATS = (
    ANNDATA,
    HDF5,
    PYTORCH,
    Format(tensors.read_npy, "npy", is_one_bag=True, rank=0),
    Format(tensors.read_npz, "npz", is_one_bag=True, rank=0),
    PARQUET,
    Format(xlsx.read, "xls[xm]", r"PK\x03\x04.{26}xl/"),
    Format(arff.read, f"arff{COMPRESSED}", r"(?i)@(relation|attribute)", is_binary=False),
    Format(jsonl.read, f"(?:jsonl?|ndjson){COMPRESSED}", r'\{\s*("|\}|$)|\[\s*([{\[\]]|$)', is_binary=False),
    Format(raw.read_sdf, f"(?:sdf?|mol){COMPRESSED}", is_binary=False),
    Format(raw.read_smiles, f"smi(?:les)?{COMPRESSED}", is_binary=False),
    CSV,
    PICTURE,
    DOCUMENT,
    SLIDE,
)
BAG_FILE = re.compile(rf"\.(?:{'|'.join(each.ending for each in FORMATS if each.rank is not None)})\Z", re.IGNORECASE)


def binary_format(file: InputFile) -> Format | None:
    """The file's binary format, if it has one. Pipes have none, because the readers of these formats must seek."""
    if not file.is_plain:
        return None
    head = file.head()
    if kind_of_text(head):
        return None
    binary = [each for each in FORMATS if each.is_binary]
    by_start = [each for each in binary if each.opens(head.decode("latin-1"))]
    by_name = [each for each in binary if each.names(file.path) and (each.is_one_bag or b"\0" in head)]
    if ANNDATA in by_name:  # it starts as any HDF5 file does
        return ANNDATA
    return next(iter(by_start + by_name), None)


def opened(file: InputFile, reading: Reading) -> tuple[InputFile, Iterator[Content]]:
    """Return the file, with its bag's id if it is one bag, and its contents."""
    if file.frame is not None:
        return file, iter([frames.sheet_of(file.frame, file.name)])
    format = binary_format(file)
    if format is None:
        blocks = file.blocks(reading)
        first = next(blocks)
        opening = next((text for _, text in first.numbered() if not text.startswith("%")), "")
        textual = [each for each in FORMATS if not each.is_binary]
        format = next((each for each in textual if each.names(file.path) or each.opens(opening)), CSV)
        if format is DOCUMENT and not _is_prose(file, first, reading):
            format = CSV
        file = replace(file, text=chain([first], blocks))
    elif not file.size:
        raise EmptyFileError(f"{file.name}: the file is empty. Check the step that wrote it.")
    if format.is_one_bag:
        file = replace(file, bag=file.bag or id_of(file.path))
    return file, format.read(file, reading)


def _is_prose(file: InputFile, first: Block, reading: Reading) -> bool:
    """Whether a .txt file is a document, and not a table.

    In a folder, it is a document unless it is laid out as a table. A file that is given by itself is a table, unless
    the model reads only text and the file has no header.
    """
    lines = [line for _, line in islice(first.numbered(), 20)]
    if reading.schema and [each.kind for each in reading.schema.features] == ["text"]:
        return file.folder is not None or not any(map(reading.is_known, re.split(r'[,;|\t"]', lines[0])))
    for mark in "\t,;| ":
        rows = [line.split(mark) for line in lines]
        has_numbers = any(all(map(is_number, column[1:])) for column in zip(*rows, strict=False))
        is_even = len(rows) > 1 and len(rows[0]) > 1 and len(set(map(len, rows))) == 1
        if is_even and (mark == "\t" or (has_numbers and (mark != " " or all(map(is_number, rows[-1]))))):
            return False
    return file.folder is not None


def id_of(path: str) -> str:
    """The bag id that a file's name gives. Under an ASCII locale, Python has left the name's bytes undecoded."""
    name = BAG_FILE.sub("", PurePath(path).name)
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace").strip()

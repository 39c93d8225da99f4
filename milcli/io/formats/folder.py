"""Which files of a folder are its bags, or the parts of its table."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from milcli.errors import InputError, listed, quoted, warn
from milcli.io.formats import CSV, DOCUMENT, FORMATS, HDF5, PARQUET, PICTURE, PYTORCH, SLIDE, id_of
from milcli.io.formats.files import InputFile, unreadable

_COMPANION = re.compile(r"\.(jpe?g|png|pth?|index\.np[yz])\Z|\A_", re.IGNORECASE)  # left beside a tool's features
_FEW_TABLES = 3
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def files_of(source: str) -> list[str]:
    """Every file that reading this file or folder could open."""
    return list(map(str, _walk(Path(source), set()))) if InputFile(source).is_folder else [source]


class Folder:
    """A folder of data. It uses files of one family, from all subfolders: arrays, Parquet, CSV or raw files."""

    def __init__(self, path: str, tables: Sequence[str]) -> None:
        self.path = path
        if name := next((name for log, name in _TABLE_LOGS.items() if any(Path(path).glob(log))), None):
            raise InputError(
                f"{path}: this is a {name} table, whose files also hold rows that were replaced. "
                "Export its current rows as Parquet."
            )
        skipped = {Path(table).absolute().parent.resolve() / Path(table).name for table in tables}
        names = {each.name for each in skipped}
        self._found = [
            each
            for each in _walk(Path(path), set())
            if id_of(each.name).lower() != "labels"
            and not (each.name in names and each.parent.resolve() / each.name in skipped)
        ]
        folders = {parent for each in self._found for parent in each.parents}
        in_hdf5 = {id_of(each.name) for each in self._found if HDF5.names(each.name)}

        def is_companion(file: Path) -> bool:
            is_twin = PYTORCH.names(file.name) and id_of(file.name) in in_hdf5  # CLAM's .h5 also has the coordinates
            is_list = CSV.names(file.name) and _lists_a_folder(file, folders)
            return is_twin or is_list or file.name.lower().endswith((".index.npy", ".index.npz"))

        self._found = [each for each in self._found if not is_companion(each)]
        ranks = {file: next((each.rank for each in FORMATS if each.names(file.name)), None) for file in self._found}
        self._ranks = {file: rank for file, rank in ranks.items() if rank is not None}
        self._rank = _rank_of_data(Counter(self._ranks.values()))

    @property
    def is_table(self) -> bool:
        """Whether it holds Parquet, whose columns may say which bag a row is in."""
        return self._rank == PARQUET.rank

    def files(self, is_listed: Callable[[str], bool]) -> list[InputFile]:
        """The files to read, in order of name. A CSV file beside arrays is a bag too if the label table lists it."""
        chosen = [each for each, rank in self._ranks.items() if rank == self._rank]
        if not chosen:
            instead = f", only {listed(list(map(self._relative, self._found)), 3)}" if self._found else ""
            raise InputError(
                f"{self.path}: the folder has no .h5, .pt, .npy, .npz, .csv, .parquet, .txt or picture files{instead}. "
                "Put one in it for each bag."
            )
        ids = set() if self.is_table else self._distinct_ids(chosen)
        taken = set(chosen)
        for each in self._ranks:
            if CSV.names(each.name) and id_of(each.name) not in ids and is_listed(id_of(each.name)):
                taken.add(each)
        others = [self._relative(each) for each in self._found if not (each in taken or _COMPANION.search(each.name))]
        if others:
            example = quoted(chosen[0].name)
            warn(f"{self.path}: skipped {listed(others, 3)}, since the bags are the files like {example}.")
        return [InputFile(str(path), self._bag_of(path), self.path) for path in self._found if path in taken]

    def _distinct_ids(self, files: list[Path]) -> set[str]:
        """The ids of the files that are each a bag. Two files with one id are refused."""
        firsts: dict[str, Path] = {}
        for path in files:
            bag = id_of(path.name)
            if self._bag_of(path) == bag and firsts.setdefault(bag, path) != path:
                raise InputError(
                    f"{path}: {self._relative(firsts[bag])} is also the bag {quoted(bag)}. "
                    "Keep one of them, or name a folder that holds only one."
                )
        return set(firsts)

    def _bag_of(self, path: Path) -> str:
        """The id of the file's bag. The pictures of a subfolder are the instances of one bag."""
        top, *below = path.relative_to(self.path).parts
        return id_of(top) if below and self._rank == PICTURE.rank else id_of(path.name)

    def _relative(self, path: Path) -> str:
        return str(path.relative_to(self.path))


def _rank_of_data(counts: Counter[int]) -> int | None:
    """The rank of the files to read: the lowest, unless a few CSV files only describe many raw files."""
    raw = max((each.rank for each in (SLIDE, PICTURE, DOCUMENT) if each.rank), key=counts.__getitem__)
    first = min(counts, default=None)
    is_described = first == CSV.rank and first and counts[first] <= _FEW_TABLES < counts[raw] / 2
    return raw if is_described or first in (PICTURE.rank, DOCUMENT.rank) else first


def _lists_a_folder(file: Path, folders: set[Path]) -> bool:
    """Whether this is one of DSMIL's lists of bags, which are named after a subfolder or after the folder above."""
    if file.with_suffix("") in folders:
        return True
    return file.parent.resolve().name == file.stem and any(each.parent == file.parent != each for each in folders)


def _walk(folder: Path, met: set[str]) -> Iterator[Path]:
    """Yield the files that are not hidden, in order of name. `met` are the folders seen, so that links cannot loop."""
    met.add(os.path.realpath(folder))
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise unreadable(str(folder), error) from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not entry.name.startswith("_") and os.path.realpath(entry) not in met:
            yield from _walk(entry, met)

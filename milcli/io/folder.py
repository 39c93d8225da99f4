"""Which files of a folder are its bags, or the parts of its table."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from milcli.errors import InputError, listed, quoted, warn
from milcli.io.files import InputFile, unreadable
from milcli.io.formats import BAG_FILE, CSV, HDF5, NPY, PARQUET, PYTORCH, id_of

_PLAIN = re.compile(r"\.(npy|[ct]sv(\.gz)?)\Z", re.IGNORECASE)
_PICTURE = re.compile(r"\.(jpe?g|png)\Z", re.IGNORECASE)


class Folder:
    """Its own .npy and CSV files are the bags. Failing those, the files of one family, from all its subfolders."""

    def __init__(self, path: str, tables: Sequence[str]) -> None:
        self.path = path
        self._tables = {_located(Path(table)) for table in tables}
        self._entries = self._list(Path(path))
        self._plain = [entry for entry in self._entries if _PLAIN.search(entry.name) and not entry.is_dir()]

    @property
    def is_table(self) -> bool:
        """Whether it holds Parquet, whose columns may say which bag a row is in."""
        return not self._plain and any(PARQUET.names(path.name) for path in _family(self._walk()))

    def files(self, is_listed: Callable[[str], bool] | None) -> list[InputFile]:
        """In order of name. `is_listed` tells the ids that have a row in the label table, if there is one."""
        chosen = self._plain
        found = self._walk() if self._may_be_notes(is_listed) else []
        family = _family(found)
        if family and self._outranks_the_plain(family, is_listed):
            chosen = family
            others = _unexplained(found, chosen)
            reason = "the bags are the files like " + quoted(chosen[0].name)
        else:
            others = sorted(set(self._entries) - set(chosen))
            reason = "the bags are the folder's own .npy, .csv and .tsv files"
        if not chosen:
            instead = f", only {listed(list(map(self._relative, found)), 3)}" if found else ""
            raise InputError(
                f"{self.path}: the folder has no .h5, .pt, .npy, .npz, .csv or .parquet files{instead}. "
                "Put one in it for each bag."
            )
        if others:
            warn(f"{self.path}: skipped {listed([self._relative(path) for path in others], 3)}, since {reason}.")
        self._refuse_twins(chosen)
        return [InputFile(str(path), id_of(path.name), self.path) for path in chosen]

    def _may_be_notes(self, is_listed: Callable[[str], bool] | None) -> bool:
        """Whether the plain files could be tables about the bags, such as CLAM's list of processed slides."""
        if is_listed and any(is_listed(id_of(path.name)) for path in self._plain):
            return False
        return not any(NPY.names(path.name) for path in self._plain)

    def _outranks_the_plain(self, family: list[Path], is_listed: Callable[[str], bool] | None) -> bool:
        if not self._plain:
            return True
        if is_listed:
            return any(is_listed(id_of(path.name)) for path in family)
        embeddings = [path for path in family if HDF5.names(path.name) or PYTORCH.names(path.name)]
        return len(embeddings) > len(self._plain)

    def _list(self, folder: Path) -> list[Path]:
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise unreadable(str(folder), error) from None
        real = folder.resolve()
        return [path for path in paths if id_of(path.name).lower() != "labels" and real / path.name not in self._tables]

    def _walk(self) -> list[Path]:
        met = {os.path.realpath(self.path)}

        def below(entries: list[Path]) -> Iterator[Path]:
            for entry in entries:
                if not entry.is_dir():
                    yield entry
                elif not entry.name.startswith("_") and (real := os.path.realpath(entry)) not in met:
                    met.add(real)
                    yield from below(self._list(entry))

        return list(below(self._entries))

    def _relative(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def _refuse_twins(self, paths: list[Path]) -> None:
        firsts: dict[str, Path] = {}
        for path in paths:
            first = firsts.setdefault(id_of(path.name), path)
            if first != path and not PARQUET.names(path.name):
                raise InputError(
                    f"{path}: {self._relative(first)} is also the bag {quoted(id_of(path.name))}. "
                    "Keep one of them, or name a folder that holds only one."
                )


def _located(path: Path) -> Path:
    return path.absolute().parent.resolve() / path.name


def _family(paths: list[Path]) -> list[Path]:
    """Arrays, or else Parquet, or else CSV. CLAM writes each bag as both .h5 and .pt, and .h5 has the coordinates."""
    known = [path for path in paths if BAG_FILE.search(path.name)]
    in_hdf5 = {id_of(path.name) for path in known if HDF5.names(path.name)}
    arrays = [path for path in known if not PARQUET.names(path.name) and not CSV.names(path.name)]
    arrays = [path for path in arrays if not (PYTORCH.names(path.name) and id_of(path.name) in in_hdf5)]
    return arrays or [path for path in known if PARQUET.names(path.name)] or known


def _unexplained(paths: list[Path], chosen: list[Path]) -> list[Path]:
    """The files that are skipped, but for those which the usual tools leave beside their output."""
    taken = set(chosen)
    return [
        path
        for path in paths
        if path not in taken and not (_PICTURE.search(path.name) or PYTORCH.names(path.name) or path.name[0] == "_")
    ]

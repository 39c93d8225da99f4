"""Finding a bag among the ids of a table, which may carry a folder and an extension, or list several files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from unicodedata import normalize

from milcli.io.formats import BAG_FILE
from milcli.io.names import bare, likely_role_of, role_of

_PATH = re.compile(r"^.*[/\\]")
_IMAGE = re.compile(
    r"\.(svs(lide)?|(ome\.)?(qp|b)?tiff?|ndpi|mrxs|czi|scn|bif|vsi|dcm|vm[su]|isyntax|sdpc|kfb|png|jpe?g)\Z",
    re.IGNORECASE,
)
_BETWEEN_FILES = re.compile(r"[;|]|(?<=\.\w\w),|(?<=\.\w\w\w),")
_FILE_COLUMNS = ("filename", "file", "filepath", "path", "wsi", "slidename", "slidefile", "slidepath")
_TCGA = re.compile(r"TCGA-\w\w-\w{4}(?=-)", re.IGNORECASE)


class IdIndex:
    def __init__(self, ids: Iterable[str], column: str = "") -> None:
        """`column` is the name of the ids' column, which tells whether they are patients."""
        self._ids = {each: None for each in ids if each}
        self._lists_patients = "group" in (role_of(column), likely_role_of(column))

    def find(self, bag: str) -> list[str]:
        """The ids that may mean this bag."""
        return [bag] if bag in self._ids else self._by_stem.get(normalize("NFC", bag), [])

    def ids_for(self, bag: str) -> list[str]:
        """Like `find`, but a patient's id also matches a slide whose id starts with it. The longest such id wins."""
        found = self.find(bag)
        if found or not (self._lists_patients or tcga_patient(bag)):
            return found
        starts = [bag[: match.start()] for match in re.finditer(r"[-_. ]", bag)]
        return [start for start in starts if start in self._ids][-1:]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for each in self._ids:
            for stem in {_stem(name.strip()) for name in (each, *_BETWEEN_FILES.split(each))}:
                found[stem].append(each)
        return dict(found)

    def near(self, bag: str) -> str | None:
        """An id that differs only in letter case, punctuation or leading zeros. It may belong to another bag."""
        return self._by_outline.get(_outline(bag))

    @cached_property
    def _by_outline(self) -> dict[str, str]:
        return {_outline(stem): ids[0] for stem, ids in self._by_stem.items()}


def plain_id(text: str) -> str:
    """Undo changes to an id: pandas may write 7 as 7.0, and macOS separates accents from their letters."""
    return text.removesuffix(".0") if re.fullmatch(r"[0-9]+\.0", text) else normalize("NFC", text)


def _outline(text: str) -> str:
    return bare(plain_id(text)).lstrip("0")


def _stem(text: str) -> str:
    name = plain_id(_PATH.sub("", text))
    return BAG_FILE.sub("", name) if BAG_FILE.search(name) else _IMAGE.sub("", name)


def file_column(names: Sequence[str], among: Iterable[int]) -> int | None:
    """The column whose name says that it holds file names, such as STAMP's FILENAME."""
    return next((column for column in among if bare(names[column]) in _FILE_COLUMNS), None)


def tcga_patient(bag: str) -> str | None:
    """The patient of a TCGA barcode, which is its first 12 characters. None for any other id."""
    match = _TCGA.match(bag)
    return match and match[0].upper()

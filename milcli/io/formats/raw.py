"""Files that are not yet features: documents, pictures and molecules. Each gives a column for its encoder."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milcli.errors import InputError, Place
from milcli.io.cells.arrow import arrow_of
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.sheet import Batch, Sheet
from milcli.io.layout import Reading
from milcli.preprocessing.encoders.chemistry import smiles_of_record
from milcli.preprocessing.encoders.pictures import FOR_SLIDES, opened
from milcli.preprocessing.matching import name_key

_SMILES_LINE = re.compile(r"(\S+(?: \|[^|]*\|)?)\s*(.*)")  # CXSMILES ends in a block between bars
_COUNTS_LINE = re.compile(r"^[ \d]{6,}V[23]000", re.MULTILINE)  # a molecule has one, above its atoms
_PROPERTY = re.compile(r"^>[^<\n]*<([^\n]+?)>.*\n((?:.*\S.*\n)*)", re.MULTILINE)


class _Molecule(NamedTuple):
    title: str
    smiles: str
    properties: dict[str, str]


def read_document(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    text = "".join(block.text for block in file.blocks(reading))
    yield _sheet(file, {"text": [text]}, [0], kinds={0: "text"})


def read_picture(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    """Yield the picture's path. It is decoded now, so that one error names all damaged pictures early."""
    path = Path(file.path)
    columns = {"image": [str(path.absolute())]}
    if re.search("[\udc80-\udcff]", str(path.absolute())):
        raise InputError(f"{file.name}: its path is not UTF-8. Rename it.")
    opened(file.path)
    inside = path.relative_to(file.folder).parts if file.folder else ()
    if len(inside) > 1:
        columns["instance"] = ["/".join(inside[1:])]
    yield _sheet(file, columns, [0], kinds={0: "image"})


def refuse_slide(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    raise InputError(f"{file.name}: mil does not read whole-slide files. {FOR_SLIDES}.")


def read_sdf(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    """Yield the molecules. A property may be the label or the id, but is a feature only on request."""
    lines, records = [], []
    for line, text in _records(file, reading):
        block, _, rest = text.partition("\nM  END")
        if "\nM  END" in rest or len(_COUNTS_LINE.findall(text)) > 1:
            raise InputError(f"{Place(file.name, line)}: this record runs into the next molecule. End it with $$$$.")
        properties = {name: value.strip() for name, value in _PROPERTY.findall(rest)}
        lines.append(line)
        smiles = smiles_of_record(f"{block}\nM  END\n", keeps_shape=reading.layout.molecule_bags == "conformers")
        records.append(_Molecule(block.partition("\n")[0].strip(), smiles, properties))
    yield _molecules(file, lines, records)


def read_smiles(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    """Each line is a SMILES and perhaps a name. A header can name further columns."""
    lines, records, further = [], [], []
    for line, text in (each for block in file.blocks(reading) for each in block.numbered()):
        smiles, rest = _SMILES_LINE.findall(text)[0]
        mark = "\t" if "\t" in rest else None
        if smiles.lower() == "smiles":
            further = rest.split(mark)
        elif not smiles.startswith("#"):
            cells = [cell.strip() for cell in rest.rsplit(mark, len(further) - 1)] if len(further) > 1 else [rest]
            lines.append(line)
            records.append(_Molecule(cells[0] if cells else "", smiles, dict(zip(further, cells, strict=False))))
    yield _molecules(file, lines, records)


def _records(file: InputFile, reading: Reading) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each record of an SDF file."""
    line, rest = 1, ""
    for block in file.blocks(reading):
        *records, rest = re.split(r"(?m)^\$\$\$\$.*\n", rest + block.text)
        for record in records:
            yield line, record
            line += record.count("\n") + 1
    if rest.strip():
        yield line, rest


def _molecules(file: InputFile, lines: list[int], records: list[_Molecule]) -> Sheet:
    """Make a sheet of the molecules, whose titles are the bag ids."""
    if not records:
        raise EmptyFileError(f"{file.name}: the file has no molecules. Check the step that wrote it.")
    titles, structures, properties = zip(*records, strict=True)
    names = [name for name in dict.fromkeys(name for each in properties for name in each) if name_key(name) != "smiles"]
    title = "_Name" if "name" in map(name_key, names) else "name"
    columns = {"smiles": structures, title: titles}
    columns |= {name: [each.get(name, "") for each in properties] for name in names}
    return _sheet(file, columns, lines, kinds={0: "smiles"}, defaults={"bag": 1}, no_features=range(1, len(columns)))


def _sheet(file: InputFile, columns: dict[str, Any], lines: Sequence[int], **declared: Any) -> Sheet:
    batch = Batch(file.name, np.array(lines), dict(enumerate(map(arrow_of, columns.values()))))
    return Sheet.of(list(columns), batch, **declared)

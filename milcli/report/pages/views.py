"""Draws a bag as what it is: a slide, pictures, a document, a molecule, or rows of a table."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.preprocessing.encoders import chemistry
from milcli.preprocessing.encoders.text import sentence_spans
from milcli.report.pages.html import Content, Html, data_url, note, tag
from milcli.report.pages.maps import GALLERY_SIDE, Map, picture_of, tile_card
from milcli.report.pages.shading import colour, on_white
from milcli.report.slides import PIXELS, Slide, Slides
from milcli.report.summaries.sheet import shortened

TINT = 0.5  # the most that a colour covers under text
GREY = (0.87, 0.88, 0.9)  # of a key fragment whose own colour would not show
MOST_COLUMNS, MOST_SENTENCES, MOST_MOLECULES = 7, 200, 3
LONGEST_CELL, LONGEST_SENTENCE = 120, 1000  # characters
SHORT_DOCUMENT = 900  # characters; in a longer one, the key sentence is quoted first


@dataclass(frozen=True, eq=False)
class View:
    bag: Bags  # just one
    strengths: Array  # (instances,), from -1 to 1
    top: Array  # the rows of its best instances, the best first
    marked: Array  # the top rows that are highlighted; none if the bag has no evidence

    @property
    def key(self) -> int | None:
        """The row of the key instance, if the bag has evidence."""
        return int(self.marked[0]) if len(self.marked) else None

    @cached_property
    def dataset(self) -> Dataset:
        return self.bag.as_dataset()

    @cached_property
    def source_rows(self) -> Array:
        return self.bag.dataset_rows(np.arange(len(self.strengths)), self.dataset)

    def cells(self, name: str) -> Array:
        """For each instance, the cell that it was made from."""
        return self.dataset.columns[name].take(self.source_rows).cells()

    def maps(self, slides: Slides, pictures: str | None, tile: int | None) -> dict[str, Map]:
        """A map for each slide of a merged bag, or for each picture in the column `pictures`."""
        bag, places = self.bag, self.bag.coordinates
        assert places is not None
        found = {}
        owners = self.cells(pictures) if pictures else bag.instance_table.get("part", bag.ids.repeat(bag.sizes))
        placed = np.isfinite(places.astype(float)).all(axis=1)
        for owner in dict.fromkeys(owners[placed]):
            rows = np.flatnonzero(placed & (owners == owner))
            slide = Slide(PIXELS, tile, picture_of(Path(owner)).size, Path(owner)) if pictures else slides[owner]
            ranks = {rank: int(rows.searchsorted(row)) for rank, row in enumerate(self.marked, 1) if row in rows}
            name = Path(owner).name if pictures else owner
            found[name] = Map(slide, places[rows].astype(float), self.strengths[rows], ranks)
        return found

    def pictures(self, name: str) -> Content:
        paths = {row: Path(self.cells(name)[row]) for row in self.top[:3]}
        cards = (
            tile_card(picture_of(path), path.name, self.strengths[row], 2 * GALLERY_SIDE) for row, path in paths.items()
        )
        return tag("div.gallery.whole", cards)

    def document(self, name: str, language: str) -> Content:
        """The text with its sentences shaded. A very long text keeps only the sentences with the most evidence."""
        cells = self.cells(name)
        sentences, gaps = [], []
        _, firsts, counts = np.unique(self.source_rows, return_index=True, return_counts=True)
        for first, count in zip(firsts, counts, strict=True):
            text = cells[first]
            for start, stop in sentence_spans(text, language) if count > 1 else [(0, len(text))]:
                sentences.append(shortened(" ".join(text[start:stop].split()), LONGEST_SENTENCE))
                gaps.append(Html("\n" if "\n" in text[stop : stop + 3] else " "))
        kept = set(np.argsort(-np.abs(self.strengths), kind="stable")[:MOST_SENTENCES].tolist()) | set(self.top)
        parts: list[Content] = []
        for row, sentence in enumerate(sentences):
            if row in kept:
                style = f"background:{colour(self.strengths[row], TINT)}"
                parts += [tag("mark.top" if row == self.key else "mark", sentence, style=style), gaps[row]]
            elif row == 0 or row - 1 in kept:
                parts.append("[…] ")
        is_long = len(self.marked) and sum(map(len, sentences)) > SHORT_DOCUMENT
        quote = tag("blockquote", sentences[self.marked[0]], dir="auto") if is_long else None
        return [quote, tag("div.document", parts, dir="auto")]

    def molecules(self, name: str, in_fragments: bool, legacy: bool) -> Content:
        """The molecules of the top instances, with each fragment in its colour and the key fragment in bold."""
        parts: list[Content] = []
        for source in [*dict.fromkeys(self.source_rows[self.top])][:MOST_MOLECULES]:
            rows = np.flatnonzero(self.source_rows == source)
            smiles = chemistry.parent(self.cells(name)[rows[0]], legacy)
            molecule = chemistry.rdkit("Chem").MolFromSmiles(smiles)
            pieces = dict(zip(rows.tolist(), chemistry.fragments(molecule), strict=True)) if in_fragments else {}
            shades = {atom: float(self.strengths[row]) for row, piece in pieces.items() for atom in piece.atoms}
            key = list(pieces[self.key].atoms) if self.key in pieces else []
            parts.append(structure(smiles, (380, 240), shades, key))
        names = self.bag.instance_names(self.marked[:1])
        return [parts, (tag("p", f"Key {'fragment' if in_fragments else 'shape'}: ", tag("b", each)) for each in names)]

    def key_structure(self, name: str) -> Content:
        return structure(chemistry.parent(self.cells(name)[self.top[0]]), (380, 160), {}, [])

    def rows(self, ranked: list[str]) -> Content:
        """The top rows. Of many features, those that matter most are shown, which `ranked` has first."""
        bag, top = self.bag, self.top
        rows, order = np.unique(self.source_rows[top], return_inverse=True)
        values = self.dataset.cells(rows)
        kept = [name for name in ranked if name in values][:MOST_COLUMNS]
        columns = [("instance", bag.instance_names(top))]
        if "line" in bag.instance_table and bag.schema.find("date"):
            columns.append(("line", bag.instance_table["line"][top]))
        if "part" in bag.instance_table:
            columns.append(("part", bag.instance_table["part"][top]))
        columns += [(name, cells[order]) for name, cells in values.items() if name in kept]
        lines = [tag("tr", (tag("th.number" if cells.dtype.kind == "f" else "th", name) for name, cells in columns))]
        for at, row in enumerate(top):
            kind = "tr.top" if row == self.key else "tr"
            style = f"background:{colour(self.strengths[row], TINT)}"
            lines.append(tag(kind, (_cell(cells[at]) for _, cells in columns), style=style))
        cut = []
        if len(top) < len(self.strengths):
            cut.append(f"the top {len(top)} of {len(self.strengths):,} rows")
        if len(kept) < len(values):
            cut.append(f"the {len(kept)} of {len(values):,} features that matter most")
        return [tag("div.scroll", tag("table.rows", lines)), note(f"Shown: {', and '.join(cut)}.") if cut else None]

    def covariates(self) -> Content:
        known = self.dataset.covariates.cells(np.zeros(1, int)) if self.dataset.covariates else {}
        shown = list(known.items())[:MOST_COLUMNS]
        return note(", ".join(f"{name} {_text(cells[0]) or 'unknown'}" for name, cells in shown))


def _cell(value: Any) -> Html:
    text = _text(value)
    if isinstance(value, np.floating):
        return tag("td.number", text)
    return tag("td.short" if len(text) < 25 else "td", text)


def _text(cell: Any) -> str:
    if cell != cell:
        return ""
    if isinstance(cell, np.datetime64):
        return str(cell.astype("datetime64[s]")).removesuffix("T00:00:00").replace("T", " ")
    if isinstance(cell, np.floating):
        return str(np.format_float_positional(cell, 2, trim="-")) if 10 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return shortened(" ".join(str(cell).split()), LONGEST_CELL)


def structure(smiles: str, size: tuple[int, int], shades: dict[int, float], key: list[int]) -> Html:
    """Draw a molecule. `shades` has a strength for some of its atoms, and the `key` atoms are drawn larger."""
    molecule = chemistry.rdkit("Chem").MolFromSmiles(smiles)
    tools = chemistry.rdkit("Chem.Draw.rdMolDraw2D")
    drawer = tools.MolDraw2DSVG(*size)
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.fixedBondLength = 30
    atoms = {atom: GREY if atom in key and each < 0.3 else on_white(each, 0.6) for atom, each in shades.items()}
    ends = {bond.GetIdx(): (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()}
    bonds = {bond: atoms[one] for bond, (one, other) in ends.items() if one in atoms and atoms[one] == atoms[other]}
    radii = {atom: 0.55 if atom in key else 0.3 for atom in atoms}
    drawer.DrawMolecule(molecule, list(atoms), list(bonds), atoms, bonds, radii)
    drawer.FinishDrawing()
    return tag("img.structure", src=data_url(drawer.GetDrawingText().encode(), "svg+xml"), alt=smiles)

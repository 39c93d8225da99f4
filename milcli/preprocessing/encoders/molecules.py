"""Molecules: their fragments or conformers are the instances, and the whole one's fingerprint is the covariates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require
from milcli.errors import listed, quoted, warn
from milcli.preprocessing.encoders import chemistry
from milcli.preprocessing.encoders.cache import cached
from milcli.preprocessing.encoders.chemistry import SHAPE_NAMES, MoleculeError, parent
from milcli.preprocessing.encoders.encoder import Encoded, Encoder, refuse_change
from milcli.preprocessing.encoders.terms import Counts, commonest, pieces_of, sample_of, summed
from milcli.progress import track

BAG_TERMS = 1 << 13
FRAGMENT_TERMS = 1 << 11

_SMILES = re.compile(r"(?:\[[^\[\]\s]+\]|Br|Cl|[BCNOPSFIbcnops*\d()=#%@+./\\-])+")
_BRANCH_OR_BOND = re.compile(r"[CNOcn\]]\d?(\(|=[CNO])")  # which ids such as C105 lack


@dataclass(frozen=True)
class MoleculeEncoder(Encoder):
    """The cells are SMILES. A fingerprint is log(1 + count) of each substructure that several bags have."""

    kind = "smiles"
    terms: tuple[str, ...]  # of whole molecules
    fragment_terms: tuple[str, ...]  # none if the instances are conformers
    splits: bool = True  # False where rows are the instances already, as conformers with their own features are
    legacy: bool = False  # whether it is from a model of format 3

    @property
    def conformers(self) -> bool:
        return not self.fragment_terms

    @property
    def columns(self) -> tuple[str, ...]:
        return self.fragment_terms or SHAPE_NAMES

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return self.terms

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("rdkit",)

    @classmethod
    def recognises(cls, column: Column) -> bool:
        texts = list(map(chemistry.without_shape, sample_of(column)))
        if not texts or np.mean([bool(_SMILES.fullmatch(text.strip())) for text in texts]) < 0.5:
            return False
        branched = np.mean([bool(_BRANCH_OR_BOND.search(text)) for text in texts])
        return "smiles" in column.name.casefold() or bool(branched > 0.5)

    @classmethod
    def faults(cls, column: Column, dataset: Dataset) -> dict[int, str]:
        found, mixed = {}, []
        for row, smiles in track(enumerate(column.cells()), "Checking molecules", len(column)):
            try:
                if "." in parent(smiles, legacy=False):
                    mixed.append(row)
            except MoleculeError as error:
                found[row] = f"{error}: {quoted(smiles)}" if smiles.strip() else str(error)
        _name(
            dataset, mixed, "these are mixtures or metal complexes, and not one molecule with known salts or solvents"
        )
        return found

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        conformers = options.get("molecule_bags") == "conformers"
        library = _library(tuple(column.distinct), not conformers, False)
        terms = commonest(library.counts.shared_terms(library.wholes[column.codes], dataset.offsets), BAG_TERMS)
        if conformers:
            return cls(terms, ())
        pieces, starts = pieces_of(column.codes, library.offsets)
        shared = library.counts.shared_terms(library.fragments[pieces], starts[dataset.offsets])
        is_first = column.name == next(each.name for each in dataset.columns.values() if each.kind == cls.kind)
        splits = is_first and (len(dataset.features) == 1 or len(column) == len(dataset))
        return cls(terms, commonest(shared, FRAGMENT_TERMS), splits)

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        library = _library(tuple(column.distinct), not self.conformers, self.legacy)
        means = summed(library.counts.of_terms(self.terms), library.wholes[column.codes], dataset.offsets)
        means.data /= dataset.sizes.repeat(np.diff(means.indptr))
        if not self.splits:
            return Encoded(self._described(library, library.wholes[column.codes]), None, means.log1p())
        if self.conformers:
            matrix, starts, names = self._of_conformers(column, dataset)
        else:
            pieces, starts = pieces_of(column.codes, library.offsets)
            matrix, names = self._described(library, library.fragments[pieces]), library.names[pieces]
        return Encoded(matrix, np.arange(len(column)).repeat(np.diff(starts)), means.log1p(), names)

    def given(self, options: Mapping[str, Any]) -> Self:
        own = "conformers" if self.conformers else "fragments"
        refuse_change(options, "molecule_bags", own, own)
        return self

    def state(self) -> State:
        return vars(self) | {"terms": list(self.terms), "fragment_terms": list(self.fragment_terms)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        form = {"terms": [str], "fragment_terms": [str], "splits": bool, "legacy": bool}
        require(conforms(state, form) and state["terms"])
        return cls(tuple(state["terms"]), tuple(state["fragment_terms"]), state["splits"], state["legacy"])

    def _described(self, library: "_Library", items: Array) -> Matrix:
        return summed(library.counts.of_terms(self.fragment_terms), items, np.arange(len(items) + 1)).log1p()

    def _of_conformers(self, column: Column, dataset: Dataset) -> tuple[Matrix, Array, Array]:
        recipe = f"shapes {self.legacy} {chemistry.rdkit('rdBase').rdkitVersion}"
        shapes = partial(chemistry.shapes, legacy=self.legacy)
        results = cached(recipe, column.cells().tolist(), partial(map, shapes), 1, "Finding conformers")
        table = np.concatenate(results).reshape(-1, 1 + len(SHAPE_NAMES))
        starts = offsets_of([len(result) // table.shape[1] for result in results])
        flat, rough = np.isinf(table[:, 0]), np.isnan(table[:, 0])
        _name(dataset, np.flatnonzero(flat[starts[:-1]]), "no conformer was found for these, so their shape is flat")
        _name(dataset, np.flatnonzero(rough[starts[:-1]]), "no force field fits these, so their shapes are not relaxed")
        numbers = (number for size in np.diff(starts[dataset.offsets]) for number in range(1, size + 1))
        names = ["flat" if is_flat else f"conformer {number}" for number, is_flat in zip(numbers, flat, strict=True)]
        return np.ascontiguousarray(table[:, 1:]), starts, np.array(names, object)


def _name(dataset: Dataset, rows: Array | list[int], problem: str) -> None:
    if len(rows):
        bags = np.unique(dataset.bag_of(np.array(rows)))
        warn(f"{dataset.source}: {problem}: {listed(dataset.ids[bags].tolist(), 100)}.")


class _Library(NamedTuple):
    """Some molecules, and their fragments in turn. A fragment's counts reach into its neighbours."""

    counts: Counts  # of each molecule, followed by its fragments
    wholes: Array  # (molecules,): items of `counts`
    fragments: Array  # (fragments,): items of `counts`
    names: Array  # (fragments,): SMILES
    offsets: Array  # (molecules + 1,): these cut the fragments into molecules


@lru_cache(maxsize=4)
def _library(cells: tuple[str, ...], is_cut: bool, legacy: bool) -> _Library:
    """It is made once, for all folds. Cells that are not valid belong to bags that were left out."""
    names, ends = list[str](), [0]

    def items() -> Iterator[list[chemistry.Term]]:
        for smiles in track(cells, "Describing molecules", len(cells)):
            try:
                molecule = chemistry.rdkit("Chem").MolFromSmiles(parent(smiles, legacy=legacy))
            except MoleculeError:
                molecule = chemistry.rdkit("Chem").Mol()
            pieces = chemistry.fragments(molecule) if is_cut else []
            names.extend(piece.smiles for piece in pieces)
            ends.append(len(names))
            yield from chemistry.substructures(molecule, pieces, legacy)

    with chemistry.rdkit("rdBase").BlockLogs():
        counts = Counts.of(items(), "{0[0]} {0[1]}".format)
    wholes = np.arange(len(cells)) + ends[:-1]
    fragments = np.delete(np.arange(len(cells) + len(names)), wholes)
    return _Library(counts, wholes, fragments, np.array(names, object), np.array(ends))

"""Molecules: their fragments or conformers are the instances, and the whole one's fingerprint is the covariates."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require
from milcli.errors import InputError, listed, quoted, warn
from milcli.preprocessing.encoders import chemistry
from milcli.preprocessing.encoders.cache import cached
from milcli.preprocessing.encoders.chemistry import SHAPE_NAMES, MoleculeError, parent
from milcli.preprocessing.encoders.encoder import Encoded, Encoder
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

    @property
    def conformers(self) -> bool:
        return not self.fragment_terms

    @property
    def columns(self) -> tuple[str, ...]:
        return self.fragment_terms or SHAPE_NAMES

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return self.terms

    @classmethod
    def recognises(cls, column: Column) -> bool:
        texts = sample_of(column)
        if not texts or np.mean([bool(_SMILES.fullmatch(text.strip())) for text in texts]) < 0.5:
            return False
        return "smiles" in column.name.casefold() or bool(
            np.mean([bool(_BRANCH_OR_BOND.search(t)) for t in texts]) > 0.5
        )

    @classmethod
    def faults(cls, column: Column, dataset: Dataset) -> dict[int, str]:
        found = {}
        for row, smiles in track(enumerate(column.cells()), "Checking molecules", len(column)):
            try:
                parent(smiles)
            except MoleculeError as error:
                found[row] = f"{error}: {quoted(smiles)}" if smiles.strip() else str(error)
        return found

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        cells = tuple(column.distinct)
        terms = commonest(_fingerprints(cells).shared_terms(column.codes, dataset.offsets), BAG_TERMS)
        if options.get("molecule_bags") == "conformers":
            return cls(terms, ())
        fragments = _fragments(cells)
        pieces, starts = pieces_of(column.codes, fragments.offsets)
        shared = fragments.counts.shared_terms(pieces, starts[dataset.offsets])
        is_first = column.name == next(each.name for each in dataset.columns.values() if each.kind == cls.kind)
        splits = is_first and (len(dataset.features) == 1 or len(column) == len(dataset))
        return cls(terms, commonest(shared, FRAGMENT_TERMS), splits)

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        counts = _fingerprints(tuple(column.distinct)).of_terms(self.terms)
        means = summed(counts, column.codes, dataset.offsets)
        means.data /= dataset.sizes.repeat(np.diff(means.indptr))
        if not self.splits:
            whole = _fingerprints(tuple(column.distinct)).of_terms(self.fragment_terms)
            return Encoded(summed(whole, column.codes, np.arange(len(column) + 1)).log1p(), None, means.log1p())
        matrix, starts, names = self._of_conformers(column, dataset) if self.conformers else self._of_fragments(column)
        rows = np.arange(len(column)).repeat(np.diff(starts))
        return Encoded(matrix, rows, means.log1p(), names)

    def given(self, options: Mapping[str, Any]) -> Self:
        own = "conformers" if self.conformers else "fragments"
        if options.get("molecule_bags") not in (None, own):
            raise InputError(f"The model was trained on {own}. Leave --molecule-bags out, or train again.")
        return self

    def state(self) -> State:
        return {"terms": list(self.terms), "fragment_terms": list(self.fragment_terms), "splits": self.splits}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"terms": [str], "fragment_terms": [str], "splits": bool}) and state["terms"])
        return cls(tuple(state["terms"]), tuple(state["fragment_terms"]), state["splits"])

    def _of_fragments(self, column: Column) -> tuple[Matrix, Array, Array]:
        fragments = _fragments(tuple(column.distinct))
        pieces, starts = pieces_of(column.codes, fragments.offsets)
        counts = summed(fragments.counts.of_terms(self.fragment_terms), pieces, np.arange(len(pieces) + 1))
        return counts.log1p(), starts, fragments.smiles[pieces]

    def _of_conformers(self, column: Column, dataset: Dataset) -> tuple[Matrix, Array, Array]:
        recipe = f"shapes {chemistry.rdkit('rdBase').rdkitVersion}"
        parents = list(map(parent, column.cells()))
        results = cached(recipe, parents, lambda some: map(chemistry.shapes, some), 1, "Finding conformers")
        tables = [result.reshape(-1, 1 + len(SHAPE_NAMES)) for result in results]
        flat = np.array([table[0, 0] > 0 for table in tables])
        if flat.any():
            warn(
                f"{dataset.source}: no conformer was found for these molecules, so the flat drawing is their only "
                f"shape: {listed(dataset.ids[dataset.bag_of(np.flatnonzero(flat))].tolist(), 20)}."
            )
        names = ["flat" if row[0] else f"conformer {n + 1}" for table in tables for n, row in enumerate(table)]
        return np.concatenate(tables)[:, 1:], offsets_of(list(map(len, tables))), np.array(names, object)


class _Fragments(NamedTuple):
    """Those of all molecules in turn. Their counts reach into their neighbours, which predicts better than not."""

    smiles: Array
    counts: Counts
    offsets: Array  # (molecules + 1,)


def _parents(cells: tuple[str, ...]) -> list[str]:
    """Cells that are not valid belong to bags that were left out."""
    parents = [""] * len(cells)
    for position, smiles in enumerate(cells):
        with suppress(MoleculeError):
            parents[position] = parent(smiles)
    return parents


@lru_cache(maxsize=4)
def _fingerprints(cells: tuple[str, ...]) -> Counts:
    return Counts.of(next(chemistry.substructures(smiles, ("ECFP", "FCFP", "pair"))) for smiles in _parents(cells))


@lru_cache(maxsize=4)
def _fragments(cells: tuple[str, ...]) -> _Fragments:
    parents = _parents(cells)
    pieces = [chemistry.fragments(smiles) for smiles in track(parents, "Cutting molecules", len(cells))]
    counts = Counts.of(
        terms
        for smiles, own in zip(parents, pieces, strict=True)
        for terms in chemistry.substructures(smiles, ("ECFP", "FCFP"), [each.atoms for each in own])
    )
    names = np.array([each.smiles for own in pieces for each in own], object)
    return _Fragments(names, counts, offsets_of(list(map(len, pieces))))

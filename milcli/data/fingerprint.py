"""Digests that change with any value of a row, a bag or a data set, but not with the order of the rows."""

import hashlib
import json
from collections.abc import Callable, Iterable

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, is_sparse
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset

DOCUMENT = 40  # characters


def row_digests(values: Matrix) -> Array:
    """A 64-bit digest of each row, at any precision. Zeros add nothing, so sparse and dense copies agree."""
    count, width = values.shape
    columns = mix(np.arange(1, width + 1, dtype=np.uint64)) | np.uint64(1)
    rows = np.zeros(count, np.uint64)
    if is_sparse(values):
        cells = values.tocoo()
        np.add.at(rows, cells.row, mix(_bits(cells.data)) * columns[cells.col])
    else:
        for part in blocks(count, 32 * width):
            rows[part] = np.einsum("ij,j->i", mix(_bits(values[part])), columns)
    return mix(rows + np.uint64(1))


def bag_digests(bags: Bags) -> Array:
    rows = np.concatenate([row_digests(values) for _, values in bags.instances.blocks()])
    return np.add.reduceat(rows, bags.offsets[:-1]) + covariate_digests(bags)


def covariate_digests(bags: Bags) -> Array:
    """A digest of each bag's covariates, in single precision; 0 if there are none."""
    if bags.covariates is None:
        return np.zeros(len(bags), np.uint64)
    return mix(row_digests(bags.covariates.astype(np.float32)))


def data_digest(bags: Bags, digests: Array) -> str:
    """One digest of all that training can see: values, names, labels and groups. `digests` are the bags'."""
    follow_up = [bags.bag_table[role].astype(str) for role in ("time", "event") if role in bags.bag_table]
    columns = digests, bags.labels, bags.groups, *follow_up
    known = [column.tolist() for column in columns if column is not None]
    return hashlib.sha256(json.dumps([bags.features, sorted(zip(*known, strict=True))]).encode()).hexdigest()


def text_digests(texts: Iterable[str], keeps_case: bool = False) -> Array:
    """A digest of each text, by which a model recognises ids and groups without holding them."""
    encoded = (text.encode(errors="backslashreplace") for text in (texts if keeps_case else map(str.casefold, texts)))
    return np.frombuffer(b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded), "<u8")


def cell_digests(dataset: Dataset, kind: str, key: Callable[[str], str]) -> Array:
    """A digest of each row, from the `key` of its cells of that kind; 0 where every key is empty."""
    digests = np.zeros(len(dataset.instances), np.uint64)
    for column in dataset.columns.values():
        if column.kind == kind:
            used = column.compacted()
            keys = list(map(key, used.distinct))
            digests += (text_digests(keys, keeps_case=True) * np.array(list(map(bool, keys))))[used.codes]
    return digests


def document_digests(dataset: Dataset) -> Array:
    """A digest of each row, from those of its texts that are too long to be written twice by chance."""
    return cell_digests(dataset, "text", lambda text: " ".join(text.split()) if len(text) >= DOCUMENT else "")


def mix(bits: Array) -> Array:
    """Scatters the bits in place, one to one, and leaves 0 as it is."""
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(32)
    return bits


def _bits(values: Array) -> Array:
    return np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # the addition turns -0.0 into 0.0

"""Array types, and the few operations that must treat dense and sparse matrices alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A 2-d array or a `scipy.sparse.csr_array`. SciPy is imported only once the data is sparse.
Matrix: TypeAlias = Any
# From some values of a matrix, and the columns that they stand in, to a number for each.
CellMeasure: TypeAlias = Callable[[Array, Array | slice], Array]

BLOCK_CELLS = 1 << 19


def texts(cells: Iterable[Any]) -> Array:
    """An array of text, or of other objects."""
    return np.fromiter(cells, object)


def is_sparse(matrix: Matrix) -> bool:
    return not isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if is_sparse(matrix) else matrix


def size_of(matrix: Matrix) -> int:
    """The size of a matrix, in bytes."""
    return int(matrix.data.nbytes + matrix.indices.nbytes if is_sparse(matrix) else matrix.nbytes)


def stack(matrices: Sequence[Matrix]) -> Matrix:
    """Stack rows. The result is sparse if any part is."""
    if not any(map(is_sparse, matrices)):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def widened(matrix: Matrix) -> Matrix:
    """The values in single precision, or in double where single would lose digits."""
    if matrix.dtype != np.float16:
        return matrix.astype(np.promote_types(matrix.dtype, np.float32), copy=False)
    single = np.empty(matrix.shape, np.float32)
    for part in blocks(len(matrix), 8 * matrix.shape[1]):
        _from_half(matrix[part], single[part])
    return single


def _from_half(half: Array, single: Array) -> None:
    """Moves the bits into place and corrects the exponent, which is three times as fast as NumPy's conversion."""
    signed = half.view(np.int16)
    if (signed & 0x7FFF).max() >= 0x7C00:  # NaN and infinity have an exponent of their own
        single[:] = half
        return
    bits = single.view(np.int32)
    bits[:] = signed
    bits <<= 13
    bits &= ~0x70000000
    single *= 2.0**112


def filled(values: Matrix, fill: Array) -> Matrix:
    """A copy with its column's `fill` in place of each missing value."""
    values = values.copy()
    cells, at = (values.data, values.indices) if is_sparse(values) else (values, slice(None))
    np.copyto(cells, fill[at], where=np.isnan(cells))
    return values


def squared_norms(matrix: Matrix) -> Array:
    return (matrix * matrix).sum(axis=1) if is_sparse(matrix) else np.vecdot(matrix, matrix)


def column_range(matrix: Matrix) -> tuple[Array, Array]:
    return dense(matrix.min(axis=0)).ravel(), dense(matrix.max(axis=0)).ravel()


def column_sums(matrix: Matrix, weights: Array, measure: CellMeasure) -> Array:
    """Each column's weighted sum of the measure."""
    count, width = matrix.shape
    every = slice(None)
    if not is_sparse(matrix):
        return np.sum([weights[part] @ measure(matrix[part], every) for part in blocks(count, 32 * width)], 0)
    cells = matrix.tocsr()
    stored, present = (
        weights @ type(cells)((each, cells.indices, cells.indptr), shape=cells.shape)
        for each in (measure(cells.data, cells.indices).astype(float), np.ones(cells.nnz))
    )
    return stored + (weights.sum() - present) * measure(np.zeros(width), every)


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut `rows` rows of `width` cells into pieces that fit the processor's cache."""
    step = max(1, BLOCK_CELLS // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def offsets_of(sizes: Sequence[int] | Array) -> Array:
    """Where each of these consecutive segments starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def first_rows(owners: Array, count: int) -> Array:
    """For each of `count` owners, the first of its rows, or -1 if it has none."""
    firsts = np.full(count, len(owners))
    np.minimum.at(firsts, owners, np.arange(len(owners)))
    return np.where(firsts < len(owners), firsts, -1)


def date_ranges(dates: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """For each of `count` owners, its earliest and its latest date, or NaT if it has none."""
    earliest, latest = np.full((2, count), "NaT", dates.dtype)
    np.fmin.at(earliest, owners, dates)
    np.fmax.at(latest, owners, dates)
    return earliest, latest


def segment_rows(offsets: Array, chosen: Array) -> Array:
    """The rows of the chosen segments, one segment after another."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    return np.repeat(offsets[chosen] - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def segments_in(offsets: Array, rows: slice) -> tuple[slice, Array]:
    """The segments that these rows touch, and their offsets within the rows."""
    first, last = np.searchsorted(offsets, [rows.start, rows.stop - 1], side="right") - 1
    return slice(first, last + 1), np.clip(offsets[first : last + 2], rows.start, rows.stop) - rows.start


def segment_max(values: Array, offsets: Array) -> Array:
    return np.maximum.reduceat(values, offsets[:-1], axis=0)


def segment_argmax(values: Array, offsets: Array) -> Array:
    """The row of each segment's first maximum."""
    peaks = np.flatnonzero(values == np.repeat(segment_max(values, offsets), np.diff(offsets)))
    return peaks[np.searchsorted(peaks, offsets[:-1])]

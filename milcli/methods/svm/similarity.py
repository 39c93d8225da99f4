"""SMILE's similarity between two instances (3), from their kernel values."""

from collections.abc import Callable

import numpy as np

from milcli.data.arrays import Array, squared_norms
from milcli.methods.svm.space import Space, precision_for
from milcli.model.kernels import Kernel
from milcli.qp.gram import ExactGram, FeatureGram, Gram, nystrom, pick_landmarks


def similarity_gram(space: Space, kernel: Kernel, kind: str) -> tuple[Gram, Array]:
    """The similarities between all rows, and that of each row to itself."""
    gram, own = space.latest("similarity", (kernel, kind), lambda: _between_points(space, (kernel,), kind))
    return space.over_rows(gram), own if space.point_of is None else own[space.point_of]


def _between_points(space: Space, kernels: tuple[Kernel, ...], kind: str) -> tuple[ExactGram | FeatureGram, Array]:
    own: Array = space.diagonal(kernels).astype(precision_for(kernels))
    if space.rank is None:
        gram, _ = space.distinct_basis(kernels)
        exact = space.exact(lambda rows: _similarity(kind, gram.rows(rows), own[rows], own), space.count, np.float32)
        return exact, np.ones(space.count)

    def source(columns: Array) -> Callable[[Array], Array]:
        values = space.source(kernels)(columns)
        return lambda rows: _similarity(kind, values(rows), own[rows], own[columns])

    # Similarities are only ever averaged over large sets, for which a quarter of the features is ample.
    landmarks = pick_landmarks(source, np.ones(space.count), max(1, space.rank // 4), space.seed)
    low_rank = nystrom(source, landmarks, space.count)
    return low_rank, squared_norms(low_rank.features)


def _similarity(kind: str, values: Array, own_of_rows: Array, own_of_columns: Array) -> Array:
    """Between 0 and 1. Overwrites `values`."""
    if kind == "cosine":
        lengths = np.sqrt(np.outer(own_of_rows, own_of_columns))
        cosines: Array = np.divide(values, lengths, out=np.zeros_like(values), where=lengths > 0)
        return (1 + cosines) / 2
    values *= 2  # in three steps, minus the squared distance in feature space
    values -= own_of_rows[:, None]
    values -= own_of_columns
    if kind == "laplacian":
        values = -np.sqrt(np.abs(values))
    return np.exp(values, out=values)

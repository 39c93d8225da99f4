"""Bags that are documents, molecules or sets of categories, of which a model knows no word, substructure or value."""

import numpy as np

from milcli.data.arrays import Array, dense
from milcli.data.bags import Bags
from milcli.preprocessing.preprocessor import Preprocessor


def without_known_terms(bags: Bags, preprocessor: Preprocessor) -> Array:
    """True for each such bag. One with no row before its cutoff is not among them: that nothing happened is known."""
    covariates, found = preprocessor.encoding.covariates, np.zeros(len(bags), bool)
    if (name := _main_feature(preprocessor)) and covariates and bags.covariates is not None:
        columns = np.flatnonzero(covariates.feature_of == covariates.names.index(name))
        found = dense(bags.covariates[:, columns].sum(axis=1)) == 0
    elif covariates is None and all(feature.kind == "category" for feature in preprocessor.encoding.features):
        known = np.concatenate([values.sum(axis=1) for _, values in bags.instances.blocks()])
        found = np.add.reduceat(known, bags.offsets[:-1]) == 0
    return found & ~bags.marked("empty")


def _main_feature(preprocessor: Preprocessor) -> str | None:
    """The text or molecule that a bag is made of, unless a network reads it, which needs no vocabulary."""
    for name, encoder in preprocessor.encoders.items():
        is_main = len(preprocessor.features) == 1 or getattr(encoder, "splits", False)
        if is_main and encoder.covariate_columns and not getattr(encoder, "network", None):
            return name
    return None

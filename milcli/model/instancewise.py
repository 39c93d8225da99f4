"""For scorers that first measure every instance by itself."""

from collections.abc import Callable

import numpy as np

from milcli.data.arrays import Array, dense
from milcli.data.bags import Bags
from milcli.preprocessing.scaling import Scaling


def measured(bags: Bags, scaling: Scaling, measure: Callable[[Array], Array], width: int = 0) -> Array:
    """One row per instance. `measure` gets blocks of them, dense and scaled, and makes `width` numbers of each."""
    parts = bags.instances.blocks(max(width, len(scaling.shift)))
    return np.concatenate([measure(scaling(dense(values).astype(float))) for _, values in parts])

"""Checks on the plain values of a scorer that an archive gives back. Each raises ValueError."""

import numpy as np

from milcli.data.state import NUMBER, State, conforms, require, shaped
from milcli.preprocessing.scaling import Scaling

__all__ = ["NUMBER", "SCALING", "State", "conforms", "require", "scaling_from", "shaped"]

SCALING = {"shift": np.ndarray, "factor": np.ndarray}


def scaling_from(state: State, width: int) -> Scaling:
    return Scaling(shaped(state["shift"], width), shaped(state["factor"], width))

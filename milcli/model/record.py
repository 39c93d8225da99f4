"""How a model was made. Scoring needs none of it."""

from dataclasses import dataclass, field
from typing import Any

from milcli.targets.metrics import Metrics

Options = dict[str, Any]  # by their names in the Python API


@dataclass(frozen=True)
class Origin:
    """Where the training bags came from."""

    layout: Options = field(default_factory=dict)  # the flags that they were read with
    label_type: str = "str"  # what the Python API turns labels back into


@dataclass(frozen=True)
class TrainingSummary:
    bags: int
    instances: int
    classes: dict[str, int]  # the bags of each class or label
    digest: str


@dataclass(frozen=True)
class Record:
    options: Options  # as they were given
    params: Options  # what they came to on this data
    layout: Options
    label_type: str
    objective: list[float]  # one value per outer iteration, summed over the model's machines; or empty
    converged: bool
    kernels: list[str] | None  # of a learned sum of kernels
    kernel_weights: list[float] | None
    tuning: dict[str, Any] | None  # what was tried, and the best
    members: list[dict[str, Any]] | None  # what was tried for a blend, and each one's share
    out_of_fold: Metrics | None  # None where no inner folds ran
    beats_chance: bool | None  # by those figures
    risk_cuts: list[float] | None  # for survival: the out-of-fold risks that part the training cases into thirds
    training: TrainingSummary
    created: str
    versions: dict[str, str]

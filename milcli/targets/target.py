"""What every kind of target can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array, texts
from milcli.data.dataset import Grouped
from milcli.data.labels import are_blank, spelled, usual_spellings
from milcli.errors import InputError
from milcli.targets.calibration import Calibration
from milcli.targets.metrics import Metrics

Columns = dict[str, Array]


class Loss(NamedTuple):
    each: Array  # (bags,): the bags' weighted parts of the negative log-likelihood
    gradient: Array  # (bags, outputs): of their sum


class Parsed(NamedTuple):
    """Python's `y`."""

    columns: Columns  # for the table of bags
    dtype: str = "str"  # what predictions are turned back into
    target: "Target | None" = None  # where `y` names the labels, whether or not any bag has them


@dataclass(frozen=True)
class Target(ABC):
    """All that depends on the task. This base class predicts a number, and `Categorical` extends it to names.

    `y` is what `encode` gives, with one row per bag. `scores` are (bags, outputs), and `logits` are calibrated scores.
    """

    task: ClassVar[str]
    headline: ClassVar[str]  # the metric by which models are judged and compared
    outcomes: ClassVar[Mapping[str, str]]  # the columns that it reads: the kind of each, by its role
    offers: ClassVar[frozenset[str]] = frozenset()  # the options and outputs that only some tasks have
    neutral: ClassVar[float] = 0.0  # the value of `truth` that a score of 0 stands for

    names: tuple[str, ...]  # of the classes or the labels
    horizons: tuple[float, ...] = ()  # the times at which survival is predicted

    @classmethod
    @abstractmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> "Target":
        """The target that these bags' labels make, or an InputError."""

    @classmethod
    def named(cls, names: tuple[str, ...], bags: Grouped) -> "Target":
        """The target with the names that the user listed, or an InputError if the bags' labels do not fit them."""
        return cls(names)

    @classmethod
    def restored(cls, names: tuple[str, ...], horizons: tuple[float, ...]) -> "Target":
        """The target of a saved model, or a ValueError if there can be no such target."""
        return cls(names, horizons)

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def outputs(self) -> int:
        return len(self.output_names)

    @property
    def positive_label(self) -> str | None:
        """The class whose bags hold the witnesses, if there is just one."""
        return None

    # Labels

    @classmethod
    def parse(cls, y: Any, count: int, names: tuple[str, ...] = ()) -> Parsed:
        """`y` as Python's users give it, for `count` bags. `names` are those of a model that is to be tested."""
        words = texts_of(y, count, "y")
        if any(item is None or item != item for item in np.asarray(y).tolist()):
            raise InputError("y has missing values. Leave those bags out.")
        dtype = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(
            np.array(np.asarray(y).tolist()).dtype.kind, "str"
        )
        return Parsed({"label": texts(map(usual_spellings(dict.fromkeys(words)).__getitem__, words))}, dtype)

    @abstractmethod
    def encode(self, bags: Grouped) -> Array:
        """The bags' labels as `y`."""

    def describe(self, bags: Grouped) -> Array:
        """The bags' labels as text."""
        return texts(map(spelled, bags.bag_table["label"]))

    @abstractmethod
    def truth(self, y: Array) -> Array:
        """What each output should find, (bags, outputs): True or False, or else a number."""

    def known(self, y: Array) -> Array:
        """False where a bag's label says nothing of an output, (bags, outputs)."""
        return np.ones((len(y), self.outputs), bool)

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """True where a bag is in a stratum, (bags, strata). Folds get equal shares of each."""

    def members(self, y: Array) -> dict[str, Array]:
        """For each of `names`, True for the bags that have it. `y` may also be what `decide` gives."""
        return dict(zip(self.names, self.strata(y).T, strict=False)) if self.names else {}

    def counts(self, y: Array) -> dict[str, int]:
        return {name: int(members.sum()) for name, members in self.members(y).items()}

    def unlearnable(self, y: Array) -> str | None:
        """What a model needs, and bags with these labels lack."""
        return None if len(y) > 1 else "bags"

    # Learning

    @abstractmethod
    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        """A bag with a weight of 2 counts as two such bags."""

    def errors(self, scores: Array, y: Array) -> Array:
        """Each bag's loss where the scores are not calibrated, (bags,). It is 0 for a bag that is right."""
        return self.loss(scores, y, np.ones(len(y))).each

    def class_weights(self, y: Array, weights: Array) -> Array:
        """These weights, (bags,), changed so that rare classes count as much as common ones."""
        return weights

    @abstractmethod
    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        """Fit logits to out-of-fold scores. With `balance`, classes count the same."""

    def fit_forecast(self, logits: Array, y: Array, weights: Array, sizes: Array) -> Array:
        """The numbers that `forecasts` needs, from out-of-fold logits. `sizes` count each bag's instances."""
        return np.zeros(0)

    # Predicting

    def expected(self, logits: Array) -> Array:
        """The mean of `truth` that the logits imply."""
        return logits

    def probabilities(self, logits: Array) -> Array | None:
        """One column for each of `names`, if there are any."""
        return None

    def forecasts(self, logits: Array, fitted: Array, sizes: Array, novelty: Array | None) -> Columns:
        """What a calibrated model adds to a prediction, each (bags,)."""
        return {}

    def decide(self, scores: Array) -> Array:
        """The predictions, which `decode` reads."""
        return scores[:, 0]

    def decode(self, predictions: Array) -> list[Any]:
        """The predictions as users read them: text, or numbers."""
        return predictions.tolist()

    def columns(self, scores: Array, logits: Array | None, keys: Callable[[int], Array], every_name: bool) -> Columns:
        """The `probability` of `mil predict`, and any columns at its end. `keys` gives an output's key instances."""
        return {"probability": np.full(len(scores), None)}

    # Judging and explaining

    @abstractmethod
    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """The main metrics. `scores` decide, and `logits` rank if there are any."""

    @abstractmethod
    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        """The one number that scikit-learn expects of an estimator."""

    def details(self, scores: Array, logits: Array | None, forecasts: Columns, y: Array) -> dict[str, Any]:
        """What an evaluation gives besides the main metrics."""
        return {}

    @abstractmethod
    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        """Whether scores that know nothing would reach these metrics less than once in twenty times."""

    def ends(self, output: int = 0) -> tuple[str, str]:
        """What a high score of this output means, and a low one."""
        return f"a higher {self.output_names[output]}", f"a lower {self.output_names[output]}"

    @property
    def shared_ends(self) -> tuple[str, str] | None:
        """The `ends`, if all outputs have the same."""
        return self.ends() if len(set(map(self.ends, range(self.outputs)))) == 1 else None

    def are_negative(self, scores: Array) -> Array:
        """True for each bag that is predicted to have nothing to point at."""
        return np.zeros(len(scores), bool)

    def extremes(self, scores: Array) -> tuple[Array, str, str]:
        """What makes a bag worth a look, (bags,), and the headings for those with most and with least of it."""
        return scores[:, 0], f"Highest {self.output_names[0]}s", f"Lowest {self.output_names[0]}s"


def texts_of(values: Any, count: int, name: str) -> Array:
    """One text for each bag."""
    items = np.asarray(values)
    if items.shape != (count,):
        raise InputError(f"{name} has the shape {items.shape}, and needs one value for each of the {count} bags.")
    return texts(map(str, items.tolist()))


def has_outcome(bags: Grouped, target: type[Target] | Target) -> Array:
    """True for each bag whose label, or time and event, are known."""
    columns = (bags.bag_table.get(role, np.full(len(bags), np.nan)) for role in target.outcomes)
    return ~np.any([are_blank(column) for column in columns], axis=0)

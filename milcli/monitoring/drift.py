"""Whether new bags, and their scores, are like those that the model was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milcli.data.arrays import Array, dense
from milcli.data.bags import Bags
from milcli.errors import listed
from milcli.model.model import Model
from milcli.model.reference import ENOUGH_BAGS, Tally
from milcli.model.scores import Scores
from milcli.preprocessing.history import RECENCY
from milcli.targets.intervals import UNFAMILIAR

EMPTY, USUALLY_FILLED = 0.99, 0.5  # shares of missing values
# The mean score has moved if it is this many standard deviations, and then standard errors, from training's.
# Out-of-fold scores come from models with fewer bags, so that it always moves a little.
MOVED, MOVED_WITH_A_FEATURE = (0.3, 3.0), (0.1, 1.0)
# New topics and new scaffolds shift many words and substructures, and are no fault. Another language, or chemistry
# of another kind, makes nearly every bag novel.
OF_TERMS = ("text", "smiles")
MOSTLY_NOVEL, FEWEST_NOVEL = 0.9, 4  # a share of the bags, and a number


@dataclass(frozen=True, eq=False)
class Observed:
    """Sums over new bags. Those of several batches add up."""

    features: Tally
    flagged: Array  # (outputs,): bags for which each is predicted; or the sum of the predicted numbers
    logits: Array  # (outputs,)
    expected: Array  # (outputs,): probabilities, or predictions
    novel: int  # bags that are unlike those of training
    recent: int  # bags that have a row as near to their cutoff as the median training bag had

    @classmethod
    def of(cls, model: Model, bags: Bags, scores: Scores) -> "Observed":
        target = model.target
        logits = scores.ranking
        flagged = (target.truth(scores.predictions) if target.names else scores.bags).sum(axis=0)
        tally = model.reference.tally(bags)
        novel = 0 if scores.novelty is None else int((scores.novelty > UNFAMILIAR).sum())
        return cls(
            tally, flagged, logits.sum(axis=0), target.expected(logits).sum(axis=0), novel, recent_bags(model, bags)
        )

    def __add__(self, other: "Observed") -> "Observed":
        return Observed(*(getattr(self, name) + getattr(other, name) for name in vars(self)))

    @property
    def bags(self) -> int:
        return self.features.bags


def column_faults(model: Model, tally: Tally, source: str) -> list[str]:
    """What is wrong with the columns of the bags that were tallied."""
    reference, encoding = model.reference, model.monitored
    empty = _emptied(model, tally)
    varying = np.delete(encoding.feature_of, reference.constant_columns(tally))
    constant = np.setdiff1d(np.flatnonzero(~np.isin(encoding.feature_of, varying)), empty)
    far = reference.far_columns(tally)
    far = far[~np.isin(encoding.feature_of[far], encoding.feature_of[[*constant, *empty]])]
    far = far[~_are_of(model, "date", *OF_TERMS)[far]]  # histories grow
    faults = {
        "{}: {} is empty throughout, as it was not in training.": empty,
        "{}: {} is constant, as it was not in training.": constant,
        "{} lies far from the training data in {}, as if from other units or swapped columns.": far,
    }
    return [fault.format(source, _names(model, columns)) for fault, columns in faults.items() if len(columns)]


def recent_bags(model: Model, bags: Bags) -> int:
    """How many have a row within `_usual_recency` of their cutoff; or all of them, if the model cannot say."""
    days, covariates = _usual_recency(model), model.encoding.covariates
    if days is None or covariates is None or bags.covariates is None:
        return len(bags)
    recencies = dense(bags.covariates[:, [covariates.columns.index(RECENCY)]])[:, 0]
    return int(((recencies <= days) & ~bags.marked("empty")).sum())


def staleness(model: Model, recent: int, bags: int, source: str) -> list[str]:
    """An alarm if the rows end long before the cutoff, which makes every bag look as if it had gone quiet."""
    if recent or bags < ENOUGH_BAGS:
        return []
    return [
        f"{source} looks out of date: none of {bags:,} bags has a row in the {_usual_recency(model):.0f} days before "
        "its cutoff, where half of the training bags had one."
    ]


def _usual_recency(model: Model) -> float | None:
    """The days from the median training bag's last row to its cutoff, and one more."""
    history = model.preprocessor.history
    if history is None or history.reach is None or RECENCY not in history.names:
        return None
    return float(np.ceil(history.fill[history.names.index(RECENCY)])) + 1


def novelty_alarms(model: Model, observed: Observed, source: str) -> list[str]:
    """An alarm if most bags are novel. It stands in for `column_faults` on words and molecules."""
    if observed.novel < max(MOSTLY_NOVEL * observed.bags, FEWEST_NOVEL) or not _are_of(model, *OF_TERMS).any():
        return []
    return [f"{source}: {observed.novel} of the {observed.bags} bags are unlike those that the model was trained on."]


def new_gaps(model: Model, tally: Tally) -> list[str]:
    """The features that have missing values now, and had none in training."""
    then = np.zeros(len(tally.missing)) if model.reference.missing is None else model.reference.missing
    columns = np.setdiff1d(np.flatnonzero((tally.missing > 0) & (then == 0)), _emptied(model, tally))
    return list(dict.fromkeys(model.monitored.names[each] for each in model.monitored.feature_of[columns]))


def score_alarms(model: Model, observed: Observed, source: str) -> list[str]:
    usual = model.usual_scores
    if usual is None:
        return []
    error = _standard_error(model, observed)
    shifted = _shifted_columns(model, observed, error)
    if _are_of(model, "smiles").any() and not len(shifted):  # each series of molecules has a mean score of its own
        return []
    deviations, errors = MOVED_WITH_A_FEATURE if len(shifted) else MOVED
    moves = (observed.logits / observed.bags - usual.mean) / np.maximum(usual.deviation, 1e-12)
    most = int(np.abs(moves).argmax())
    if abs(moves[most]) <= deviations + errors * error + np.sqrt(2 * np.log(len(moves))) * error:
        return []
    of_what = f" for {model.target.output_names[most]!r}" if len(moves) > 1 else ""
    cause = f", and {_names(model, shifted)} shifted" if len(shifted) else ""
    return [
        f"{source}: the mean score{of_what} has moved by {moves[most]:+.1f} standard deviations since training{cause}."
    ]


def summary(model: Model, observed: Observed, alarms: list[str]) -> dict[str, Any]:
    """What `predict --summary` writes."""
    target, reference, usual, count = model.target, model.reference, model.usual_scores, observed.bags

    def by_output(values: Array | None) -> Any:
        if values is None:
            return None
        return float(values[0]) if target.outputs == 1 else dict(zip(target.output_names, values.tolist(), strict=True))

    kind = "probability" if "probabilities" in target.offers else "prediction"
    calibrated = model.calibration is not None or kind == "prediction"
    missing_then = [None] * len(reference.mean) if reference.missing is None else reference.missing.tolist()
    shifts, missing = reference.shifts(observed.features).tolist(), (observed.features.missing / count).tolist()
    return {
        "bags": count,
        "share_flagged": by_output(observed.flagged / count if target.names else None),
        f"mean_{kind}": by_output(observed.expected / count if calibrated else None),
        f"training_mean_{kind}": by_output(usual.expected if usual else None),
        "drift": bool(alarms),
        "reasons": alarms,
        "features": [
            {"name": name, "shift": shift, "gaps": round(now, 9), "training_gaps": then and round(then, 9)}
            for name, shift, now, then in zip(model.monitored.columns, shifts, missing, missing_then, strict=True)
        ],
    }


def _standard_error(model: Model, observed: Observed) -> float:
    """The error of a shift in the mean, in standard deviations, if new bags are grouped as in training."""
    bags = model.record.training.bags
    in_a_group = bags / (len(model.known_bags.groups) or bags)
    return float(np.sqrt(min(in_a_group / observed.bags, 1) + in_a_group / bags))


def _emptied(model: Model, tally: Tally) -> Array:
    """Columns with nothing but missing values or blanks, beyond what chance would do to a few bags."""
    reference = model.reference
    then = np.zeros(len(reference.mean)) if reference.missing is None else reference.missing
    now = tally.missing / tally.bags
    categories = [category for feature in model.monitored.features for category in feature.categories or (None,)]
    blank = np.array([category == "" for category in categories])
    then = np.where(blank, reference.mean, then)
    now = np.where(blank, reference.mean + tally.shift / tally.bags, now)
    unlikely = then**tally.bags < 1e-3
    return np.flatnonzero((now > EMPTY) & unlikely & ((then < USUALLY_FILLED) | (now > 1 - 1e-9)))


def _shifted_columns(model: Model, observed: Observed, error: float) -> Array:
    """The columns whose mean has moved by more than chance, the largest shift first."""
    tally = observed.features
    spread = np.sqrt(np.maximum(tally.square / tally.bags - (tally.shift / tally.bags) ** 2, model.reference.spread**2))
    moves = np.abs(tally.shift / tally.bags) / np.maximum(spread * error, 1e-300)
    shifted = np.flatnonzero(
        (moves > np.sqrt(2 * np.log(100 * len(moves)))) & (spread > 0) & ~_are_of(model, *OF_TERMS)
    )
    return shifted[np.argsort(-moves[shifted])]


def _are_of(model: Model, *kinds: str) -> Array:
    """True for each column whose feature is of one of these kinds."""
    return np.isin(model.monitored.kinds, kinds)


def _names(model: Model, columns: Array) -> str:
    encoding = model.monitored
    return listed(list(dict.fromkeys(encoding.names[feature] for feature in encoding.feature_of[columns])))

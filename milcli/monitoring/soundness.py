"""The gate's first question: is the new training data sound, by what the previous model recorded of its own?"""

from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.errors import quoted
from milcli.evaluation.assessment import baseline
from milcli.evaluation.bootstrap import standard_error
from milcli.io import Layout
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.monitoring.drift import column_faults, recent_bags, staleness
from milcli.options import built
from milcli.targets.metrics import TITLES, Metrics

SHRUNK = 0.75  # of the bags or the rows
CLASS_SHRUNK = 0.6  # of one class, whose size varies more
MOST_RELABELLED, FEW_CORRECTIONS = 0.15, 3  # of one class's known bags: a share, and a number
REPEATS = 0.02  # of the rows, that may newly repeat others
BACKWARDS = 0.7  # times as far below chance as the previous model was above it
SUSPECTS = 5  # columns that are tried as the cause of a jump
ONE_IN_TWENTY, ONE_IN_A_HUNDRED = 1.645, 2.33  # standard errors that chance exceeds so often


def headline_of(model: Model, metrics: Metrics) -> str:
    """The metric to judge this model by. If it learned logarithms, a few large labels would decide its plain R2."""
    return "log_r2" if model.link.logarithmic and metrics.get("log_r2") is not None else model.target.headline


def data_faults(previous: Model, new: Model, bags: Bags, originals: Array) -> Iterator[str]:
    """What is wrong with the new training data.

    `bags` are the new model's training bags, with the previous model's features. `originals` are as in SeenBags.
    """
    yield from _repeats(previous, new)
    yield from _shrinkage(previous, new)
    if bags.cutoffs is not None:
        latest = bags.where(bags.cutoffs == bags.cutoffs.max())
        yield from staleness(previous, recent_bags(previous, latest), len(latest), bags.source)
    yield from column_faults(previous, previous.reference.tally(bags), bags.source)
    yield from _relabelling(previous, bags, originals)


def _repeats(previous: Model, new: Model) -> Iterator[str]:
    rows, then, now = new.record.training.instances, previous.known_bags.repeated, new.known_bags.repeated or 0.0
    if then is None:  # its record does not say, so only bags that have grown by half are suspect
        size_then = previous.record.training.instances / previous.record.training.bags
        then = 0.0 if rows / new.record.training.bags > 1.5 * size_then else now
    if now > then + REPEATS + min(then, 1 - then) / 4:
        yield f"Rows look doubled: {round(now * rows):,} of the {rows:,} repeat others, where {then:.0%} did before."


def _shrinkage(previous: Model, new: Model) -> Iterator[str]:
    (bags_then, classes_then), (bags, classes) = _distinct(previous), _distinct(new)
    rows_then, rows = (
        round(each.record.training.instances * (1 - (each.known_bags.repeated or 0))) for each in (previous, new)
    )
    if bags <= SHRUNK * bags_then or rows <= SHRUNK * rows_then:
        yield (
            f"The export looks truncated: it has {rows:,} different rows in {bags:,} bags, where the previous model "
            f"had {rows_then:,} in {bags_then:,}."
        )
        return
    for name, then in classes_then.items():
        if (now := classes.get(name, then)) <= CLASS_SHRUNK * then and then - now > ONE_IN_TWENTY * np.sqrt(then + now):
            yield f"Only {now:,} bags have the label {quoted(name)}, where the previous model had {then:,}."


def _distinct(model: Model) -> tuple[int, dict[str, int]]:
    """A model's number of training bags, in all and of each class. Copies count once."""
    known, target = model.known_bags, model.target
    _, firsts = np.unique(known.digests, return_index=True)
    members = target.members(target.decide(known.truth[firsts] - target.neutral))
    return len(firsts), {name: int(each.sum()) for name, each in members.items()}


def _relabelling(previous: Model, bags: Bags, originals: Array) -> Iterator[str]:
    """Finds changed labels, class by class, since damage to a rare class changes few labels in all."""
    known, target, recognised = previous.known_bags, previous.target, originals >= 0
    y, then = target.encode(bags), known.truth[originals[recognised]]
    now = np.where(target.known(y)[recognised], target.truth(y)[recognised], then)
    changed = known.relabelled(originals[recognised], now)
    classes = {
        f" as {quoted(name)}": each for name, each in target.members(target.decide(then - target.neutral)).items()
    }
    for which, members in (classes or {"": np.ones(len(then), bool)}).items():
        if (count := changed[members].sum()) > max(MOST_RELABELLED * members.sum(), FEW_CORRECTIONS):
            yield f"{count:,} of the {members.sum():,} bags that the previous model knows{which} now have other labels."


def label_faults(previous: Model, out_of_fold: Scores, y: Array, units: Array) -> Iterator[str]:
    """Finds labels that can no longer be learned.

    Damaged labels make both models look bad alike. Only the previous one's record shows that they were better.
    """
    target = out_of_fold.target
    metrics = out_of_fold.metrics(y)
    name = headline_of(previous, metrics)
    then, now = (previous.record.out_of_fold or {}).get(name), metrics[name]
    if now is None or previous.record.beats_chance is False:
        return
    learnable = target.beats_chance(metrics, y)
    if then is not None:
        chance = baseline(target, y)[name] or 0
        error = standard_error(name, y, units, out_of_fold) * np.sqrt(1 + len(y) / previous.record.training.bags)
        if then - now <= max((then - chance) / 3, error * (ONE_IN_A_HUNDRED if learnable else ONE_IN_TWENTY)):
            return
    elif learnable:
        return
    before = "" if then is None else f", where the previous one's was {then:.3f}"
    verdict = "can hardly be learned" if learnable else "cannot be learned better than by chance"
    yield f"The labels {verdict}: out of fold, the new model's {TITLES[name]} is {now:.3f}{before}."


def coding_faults(previous: Model, scores: Scores, y: Array) -> Iterator[str]:
    """Finds swapped labels. A model that has merely aged falls to chance, and never ranks backwards."""
    area, then = scores.metrics(y).get("auc"), (previous.record.out_of_fold or {}).get("auc") or 1.0
    if area is None or previous.record.beats_chance is False:
        return
    if 0.5 - area > BACKWARDS * (then - 0.5) and previous.target.beats_chance({"auc": 1 - area}, y):
        yield f"The previous model ranks the new bags backwards, with AUC {area:.3f}, as if their labels were swapped."


def jump(previous: Model, out_of_fold: Scores, y: Array, units: Array) -> tuple[float, float] | None:
    """The headline metric then and now, if it has gone a third of the way to perfect, and further than by chance."""
    target, name = out_of_fold.target, out_of_fold.target.headline
    then, now = (previous.record.out_of_fold or {}).get(name), out_of_fold.metrics(y)[name]
    if then is None or now is None:
        return None
    then = max(then, baseline(target, y)[name] or 0)
    if now - then <= (1 - then) / 3:
        return None
    error_now = standard_error(name, y, units, out_of_fold)
    error_then = np.sqrt(then * (1 - then) / previous.record.training.bags)  # as of a share of its bags
    return (then, now) if now - then > ONE_IN_A_HUNDRED * np.hypot(error_now, error_then) else None


def changed_columns(previous: Model, dataset: Dataset, bags: Bags) -> list[str]:
    """The columns that are new, or have moved most. `bags` is the dataset as the old model encodes it."""
    reference, encoding, tally = previous.reference, previous.monitored, previous.reference.tally(bags)
    gaps_then = 0 if reference.missing is None else reference.missing
    moves = (
        np.abs(reference.shifts(tally)) + np.abs(tally.missing / tally.bags - gaps_then) + tally.outside / tally.bags
    )
    old = dict.fromkeys(encoding.names[each] for each in encoding.feature_of[np.argsort(-moves, kind="stable")])
    names = [*dataset.features, *(dataset.covariates.features if dataset.covariates else ())]
    kept = built(Layout, dataset.layout).keeps
    suspects = [*(name for name in names if name not in old), *(name for name in old if name in names)]
    return [name for name in suspects if not kept(name)][:SUSPECTS]

"""The model that a new one would replace: what can stand in for it, and when new data cannot judge it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.evaluation.bootstrap import standard_error
from milcli.evaluation.cross_validation import Design, Split, cross_validate
from milcli.evaluation.familiarity import Familiar
from milcli.methods import method_like
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.options import values_of

FAR_SMALLER = 0.6
MOST_RELABELLED = 0.1  # of the bags that the old model knows; past this, the labels cannot judge it
MOST_OF_A_CLASS, FEW_CORRECTIONS = 0.5, 3  # the same for the bags of one class, if they are more than a few
SAME_DATA = 0.9  # the share of the bags that the old model knows
BACKWARDS = 0.7  # times as far below chance as the old model was above it
SLIGHT_FALL, FALL_BY_CHANCE = 0.05, 2.33  # from the old model's own out-of-fold figure: in points, and standard errors


class Incumbent(NamedTuple):
    """The old model, and the bags of the test with its features."""

    model: Model
    bags: Bags

    def method_beside(self, method: Method) -> Method:
        """Its own options, but for those that say only how to run."""
        shared = {name: getattr(method, name) for name in ("seed", "jobs", "scheduler", "memory", "impute")}
        return replace(method_like(self.model), **shared)

    def has_options_of(self, method: Method, bags: Bags) -> bool:
        own = self.method_beside(method)
        return (own.name, values_of(own), self.bags.features) == (method.name, values_of(method), bags.features)

    def stand_in(self, method: Method, design: Design, known: Familiar, new: Scores) -> Scores:
        """Out-of-fold scores from its options, on the folds that gave `new`.

        Where most of its own training bags are at hand, it learns from those alone, so that harm from the others shows.
        """
        y, (splits,) = new.target.encode(design.bags), design.repeats
        own = [Split(training[known.copies[training]], test) for training, test in splits]
        at_hand = len(np.unique(known.originals[known.copies])) > FAR_SMALLER * len(_distinct(self.model))
        if at_hand and not known.copies.all() and not any(new.target.unlearnable(y[each.training]) for each in own):
            splits = own
        elif self.has_options_of(method, design.bags):
            return new
        its_design = replace(design, bags=self.bags, test_bags=self.bags, repeats=[splits])
        return cross_validate(self.method_beside(method), its_design, new.target).repeats[0].scores


def doubt_about_labels(old: Model, known: Familiar, new: Scores, y: Array) -> str | None:
    target, relabelled = new.target, _relabelled(old, known, y)
    # Where a class is rare, shuffling changes few labels in all, but most of its own.
    classes = target.strata(y)[known.copies][:, : len(target.names)]
    of_a_class = classes[relabelled].sum(axis=0) > np.maximum(MOST_OF_A_CLASS * classes.sum(axis=0), FEW_CORRECTIONS)
    if relabelled.sum() > MOST_RELABELLED * len(relabelled) or of_a_class.any():
        return (
            f"{relabelled.sum()} of the {len(relabelled)} bags that the old model knows now have other labels, so "
            "--no-worse cannot tell whether the new model is better. Check the labels, or give --holdout."
        )
    may_have_learned = old.record.beats_chance is not False
    if may_have_learned and not _is_the_same_data(old, known, y) and not target.beats_chance(new.metrics(y), y):
        return (
            "The new model is no better than chance on its own labels, so they cannot show that it is as good as the "
            "old one. Check the labels, or give --holdout."
        )
    return None


def doubt_about_coding(old: Model, its_scores: Scores, y: Array) -> str | None:
    """A model that has aged falls to chance. One that ranks new bags backwards has met other codes for its labels."""
    area = its_scores.metrics(y).get("auc")
    then = (old.record.out_of_fold or {}).get("auc") or 1.0
    if area is None or old.record.beats_chance is False:
        return None
    if 0.5 - area < BACKWARDS * (then - 0.5) or not old.target.beats_chance({"auc": 1 - area}, y):
        return None
    return (
        f"The old model ranks the new bags backwards, with an AUC of {area:.3f}, as if their labels were swapped. "
        "Check the labels, or give --holdout."
    )


def fall_from_the_record(old: Model, known: Familiar, new: Scores, y: Array, units: Array) -> str | None:
    """Damaged data makes both models look bad alike. Only the old one's figure on its own data shows it."""
    name = new.target.headline
    then, now = (old.record.out_of_fold or {}).get(name), new.metrics(y)[name]
    if then is None or now is None or then - now <= SLIGHT_FALL or _is_the_same_data(old, known, y):
        return None
    error = standard_error(name, y, units, new) * np.sqrt(1 + len(y) / old.record.training.bags)
    if then - now <= FALL_BY_CHANCE * error:
        return None
    return (
        f"Out of fold, the new model's {name.upper()} is {now:.3f}, where the old model's was {then:.3f} on its own "
        "data. Check the export and the labels, or give --holdout."
    )


def shrinkage(old: Model, new: Model) -> str | None:
    """Says so, if the training set or one of its classes is far smaller than the old model's. Copies count once."""
    then, now = _counts(old), _counts(new)
    for (which, count), before in zip(now.items(), then.values(), strict=True):
        if before and count <= FAR_SMALLER * before:
            return f"There are {count} different training bags{which} where the old model had {before}"
    return None


def _relabelled(old: Model, known: Familiar, y: Array) -> Array:
    """For each of the bags that it knows."""
    return old.known_bags.relabelled(known.originals[known.copies], old.target.truth(y)[known.copies])


def _is_the_same_data(old: Model, known: Familiar, y: Array) -> bool:
    return bool(known.copies.mean() >= SAME_DATA and not _relabelled(old, known, y).any())


def _counts(model: Model) -> dict[str, int]:
    target, wanted = model.target, _distinct(model)
    counts = target.counts(target.decide(wanted - 0.5))
    return {"": len(wanted)} | {f" labelled {name!r}": count for name, count in counts.items()}


def _distinct(model: Model) -> Array:
    """The labels of its training bags, (bags, outputs), with one row for all copies of a bag."""
    known = model.known_bags
    _, firsts = np.unique(known.digests, return_index=True)
    wanted: Array = known.wanted[firsts]
    return wanted

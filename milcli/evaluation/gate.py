"""Decides whether a new model may take the place of the old one."""

from dataclasses import dataclass, replace
from typing import Any

from milcli.bags import Bags
from milcli.errors import GateError, InputError
from milcli.estimators import method_of
from milcli.estimators.method import Method
from milcli.evaluation.assessment import Assessment, Protocol, assess_model, cross_validate
from milcli.evaluation.classes import targets_of
from milcli.fingerprint import bag_digests
from milcli.labels import label_key
from milcli.model import Model
from milcli.options import choice, number, option, whole

MOST_RELABELLED = 0.1  # of the bags that the old model knows; past this, the labels cannot judge it


def _fraction(value: Any) -> float:
    if not number(value) >= 0 or number(value) >= 2:
        raise ValueError("a fraction of 1, such as 0.85")
    return number(value)


@dataclass(frozen=True, kw_only=True)
class Gate:
    holdout: str | None = option(None, "Labelled bags to judge the model on.", metavar="FILE")
    min_score: float | None = option(None, "Refuse a model that scores below this.", _fraction, "FRACTION")
    no_worse: bool = option(False, "Refuse a model that scores below the one it would replace.", flag="--no-worse")
    metric: str = choice("accuracy", "What the gate measures.", "accuracy", "balanced-accuracy", "auc", "f1")
    folds: int = option(5, "The gate's folds, when there is no holdout.", whole(2), "N")

    @property
    def measures(self) -> bool:
        return self.holdout is not None or self.min_score is not None or self.no_worse

    def on_holdout(self, model: Model, old: Model | None, holdout: Bags) -> dict[str, Any]:
        old_score = None if old is None else self._score(assess_model(old, _comparable(old, model.classes, holdout)))
        return self._verdict("holdout", self._score(assess_model(model, holdout)), old_score)

    def by_cross_validation(self, method: Method, old: Model | None, bags: Bags) -> dict[str, Any]:
        new = cross_validate(method, bags, Protocol(self.folds))
        old_score = None if old is None else self._score(self._fairly(old, method, new))
        return self._verdict("cross-validation", self._score(new), old_score)

    def enforce(self, verdict: dict[str, Any]) -> None:
        if not verdict["passed"]:
            too_low = self.min_score is not None and verdict["score"] < self.min_score
            bar = f"--min-score {self.min_score:g}" if too_low else f"the old model's {verdict['old_score']:.4f}"
            raise GateError(
                f"The new model's {self.metric} ({verdict['on']}) is {verdict['score']:.4f}, below {bar}. "
                "It was not saved, and any old model stays."
            )

    def _fairly(self, old: Model, method: Method, new: Assessment) -> Assessment:
        """The old model on the bags that it never saw. On the rest, its options stand in, on the same folds."""
        bags = _comparable(old, new.classes, new.bags)
        seen, scores = old.has_seen(bags), old.score(bags)
        if seen.any():
            known = set(zip(old.trained_on.tolist(), old.trained_as.tolist(), strict=True))
            pairs = zip(bag_digests(bags)[seen].tolist(), targets_of(bags, old.classes)[seen].tolist(), strict=True)
            if (relabelled := sum(pair not in known for pair in pairs)) > MOST_RELABELLED * seen.sum():
                raise GateError(
                    f"{relabelled} of the {seen.sum()} bags that the old model knows now have other labels, so "
                    "--no-worse cannot tell which is better. The old one stays. Check the labels, or give --holdout."
                )
            alike = replace(method_of(old), seed=method.seed, jobs=method.jobs, scheduler=method.scheduler)
            stand_in = cross_validate(alike, bags, Protocol(self.folds))
            scores.bags[seen] = stand_in.scores[0].bags[seen]
        return replace(new, scores=[scores])

    def _score(self, assessment: Assessment) -> float:
        score: float | None = assessment.summary()[self.metric.replace("-", "_")]
        if score is None:
            raise InputError(f"{assessment.bags.source}: {self.metric} needs bags of both classes. Add some.")
        return score

    def _verdict(self, on: str, score: float, old_score: float | None) -> dict[str, Any]:
        passed = score >= max(self.min_score or 0, old_score or 0) - 1e-12
        return {"on": on, "metric": self.metric, "score": score, "old_score": old_score, "passed": passed}


def _comparable(old: Model, classes: tuple[str, ...], bags: Bags) -> Bags:
    """The bags with the old model's features."""
    if [*map(label_key, old.classes)] != [*map(label_key, classes)]:
        raise InputError("--no-worse cannot compare the models: the old one has other classes. Leave the flag out.")
    return bags.with_features(old.features)

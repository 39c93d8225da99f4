"""Decides whether a new model may replace the previous one: is its data sound, and is it no worse than by chance?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, quoted, warn
from milcli.evaluation.bootstrap import standard_error
from milcli.evaluation.cross_validation import cross_validate
from milcli.evaluation.folds import Folds
from milcli.evaluation.seen_bags import WHY, SeenBags, seen_bags
from milcli.evaluation.valueless import scorable_among
from milcli.methods import method_like
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.monitoring import soundness
from milcli.options import choice, number, option, values_of, whole
from milcli.targets import Target
from milcli.targets.metrics import ERRORS, OCCASIONAL, TITLES, written
from milcli.training.folds import units_by_group

FEWEST_BAGS = 10  # to judge on, once some have had to be left out
SLIGHT = 0.005  # a loss of under this is none; for an error, it is a share of the error
METRICS = [name.replace("_", "-") for name in TITLES if name not in OCCASIONAL or name == "log_r2"]
MEANT = "Check the export. If the change is meant, train once without --no-worse."


def _fraction(value: Any) -> float:
    if not 0 <= number(value) < 2:  # 1.01 refuses every model, for a dry run; 85 is a slip
        raise ValueError("a fraction of 1, such as 0.85")
    return number(value)


@dataclass(frozen=True, kw_only=True)
class Gate:
    heading: ClassVar[str] = "Quality gate"

    holdout: str | None = option(None, "Labelled bags, not trained on, to test the model with.", metavar="FILE")
    min_score: float | None = option(
        None, "Do not save a model whose AUC, R2 or C-index is below this.", _fraction, "FRACTION"
    )
    no_worse: bool = option(
        False, "Keep the old model if the data is broken or the new one is worse.", flag="--no-worse"
    )
    metric: str | None = choice(None, "What the gate measures.  [default: the task's headline]", *METRICS)
    folds: int = option(5, "Folds for those two checks, if there is no --holdout.", whole(2), "N")

    @property
    def measures(self) -> bool:
        return self.holdout is not None or self.min_score is not None or self.no_worse

    def metric_for(self, target: Target, y: Array) -> str:
        """The metric's name in the results, or an InputError if this task has no such metric."""
        name = (self.metric or target.headline).replace("-", "_")
        known = target.metrics(np.zeros((len(y), target.outputs)), None, y)
        if name not in known:
            choices = ", ".join(known).replace("_", "-")
            raise InputError(f"--metric cannot be {self.metric} with --task {target.task}. Use one of {choices}.")
        if name in ERRORS and self.min_score is not None:
            raise InputError(f"--min-score needs a --metric in which more is better, and {self.metric} is not one.")
        return name


@dataclass(frozen=True)
class Verdict:
    on: str
    metric: str
    bags: int = 0  # that were judged on
    score: float | None = None
    old_score: float | None = None
    shortfall: float | None = None  # what this model and the ones before it have lost in all
    reason: str | None = None  # for a refusal

    @property
    def passed(self) -> bool:
        return self.reason is None


class Previous(NamedTuple):
    """The model that would be replaced, and the new bags with its features."""

    model: Model
    training: Bags
    holdout: Bags | None


class _Test(NamedTuple):
    """The scores of both models, on bags that neither learned from."""

    new: Scores
    old: Scores | None
    y: Array
    units: Array


@dataclass(frozen=True, eq=False)
class GateCheck:
    """One new model before the gate. It can be judged again, if another takes the previous one's place meanwhile."""

    gate: Gate
    method: Method
    model: Model
    training: Folds  # its training bags, not yet split
    holdout: Bags | None

    def judge(self, previous: Previous | None) -> Verdict:
        name = self.gate.metric_for(self.model.target, self._y)
        verdict = Verdict("cross-validation" if self.holdout is None else "holdout", name.replace("_", "-"))
        known = previous and seen_bags(previous.model, previous.training)
        if previous and known and (faults := self._faults(previous, known)):
            return replace(verdict, reason=f"{faults} {MEANT}")
        if self.holdout is None:
            old = self._out_of_fold_of(previous, known) if previous and known else None
            test = _Test(self._out_of_fold, old, self._y, self.training.units)
        elif isinstance(found := self._on_holdout(self.holdout, previous), str):
            if previous or self.gate.min_score is not None:
                return replace(verdict, reason=found)
            warn(found)
            return verdict
        else:
            test = found
        if self.gate.metric is None:
            name = soundness.headline_of(self.model, test.new.metrics(test.y))
            verdict = replace(verdict, metric=name.replace("_", "-"))
        return self._compared(verdict, name, test, previous.model.shortfall.get(name, 0.0) if previous else 0.0)

    def passed_model(self, verdict: Verdict) -> Model:
        """The model, with what the next gate needs to know."""
        known, name = self.model.known_bags, verdict.metric.replace("-", "_")
        if self.holdout is None:
            logits = self._out_of_fold.ranking[self.training.order]
            known = replace(known, tested=np.arange(len(logits)), logits=logits)
        return replace(self.model, known_bags=known, shortfall={name: verdict.shortfall} if verdict.shortfall else {})

    @cached_property
    def _y(self) -> Array:
        return self.model.target.encode(self.training.bags)

    @cached_property
    def _split(self) -> Folds:
        return self.training.in_folds(self.model.target, self.gate.folds, 1, self.method.seed)

    @cached_property
    def _out_of_fold(self) -> Scores:
        return cross_validate(self.method, self._split, self.model.target).repeats[0].scores

    def _faults(self, previous: Previous, known: SeenBags) -> str:
        faults: Iterable[str] = soundness.data_faults(previous.model, self.model, previous.training, known.originals)
        return " ".join(faults) or " ".join(self._label_faults(previous, known)) or self._leak(previous, known)

    def _leak(self, previous: Previous, known: SeenBags) -> str:
        """Names a column that explains a sudden gain. Other options, or far more bags, may cause one too."""
        old, new, name = previous.model, self.model, self.model.target.headline
        is_alike = self._has_options_of(self._method_of(old)) and len(self._y) <= 2 * old.record.training.bags
        if not is_alike or not len(new.known_bags.tested):
            return ""
        are_known = (
            known.originals >= 0 if previous.training.cutoffs is None else old.known_bags.knows_ids(previous.training)
        )
        if old.record.beats_chance is False and are_known.mean() < 0.5:  # other bags, which can be learned from
            return ""
        tested = self.training.order[new.known_bags.tested]
        jump = soundness.jump(old, new.recorded_scores(), self._y[tested], self.training.units[tested])
        if jump is None:
            return ""
        then, now = jump
        for column in soundness.changed_columns(old, self.training.bags, previous.training):
            rest = self.training.bags.without({column: ""})
            if rest.features:
                assessment = cross_validate(self.method, replace(self._split, bags=rest, test_set=rest), new.target)
                if (assessment.metrics()[name] or 0) > then + (now - then) / 3:
                    continue
            return (
                f"The {TITLES[name]} has jumped from {then:.3f} to {now:.3f} through {quoted(column)} alone, as if "
                "that column now held something from after the outcome."
            )
        return ""

    def _label_faults(self, previous: Previous, known: SeenBags) -> Iterable[str]:
        y, units, own = self._y, self.training.units, self.model.known_bags
        if (known.copies & (known.originals >= 0)).all():  # their labels have been compared one by one
            return
        if self.holdout is None:
            yield from soundness.label_faults(previous.model, self._out_of_fold, y, units)
            if len(new := np.flatnonzero(~known.seen)):
                its_scores = previous.model.score(previous.training.take(new))
                yield from soundness.coding_faults(previous.model, its_scores, y[new])
        elif len(tested := self.training.order[own.tested]):
            yield from soundness.label_faults(previous.model, self.model.recorded_scores(), y[tested], units[tested])

    def _out_of_fold_of(self, previous: Previous, known: SeenBags) -> Scores:
        """The previous model's scores: fresh ones for new bags, and its stored out-of-fold ones for its own.

        On any others, and where all the bags are its own, its options are cross-validated in its place. Those
        include a known id at a new cutoff, where it would have the advantage of knowing the id's earlier labels.
        """
        model, units = previous.model, self.training.units
        if known.copies.all() and len(units) == model.record.training.bags:
            return self._stand_in(previous)
        go_by_ids = not len(model.known_bags.anchors) or previous.training.cutoffs is not None
        seen = known.seen | (model.known_bags.knows_ids(previous.training) & go_by_ids)
        records = np.full(len(model.known_bags.digests) + 1, -1)  # the last is for the bags that have no original
        records[model.known_bags.tested] = np.arange(len(model.known_bags.tested))
        recorded = records[known.originals] >= 0
        new = ~np.isin(units, units[seen])
        parts = [model.recorded_scores().take(records[known.originals[recorded]])]
        if new.any():
            parts.append(model.score(previous.training.take(np.flatnonzero(new))))
        if len(rest := np.flatnonzero(~recorded & ~new)):
            parts.append(self._stand_in(previous).take(rest))
        return Scores.joined(parts).take(np.argsort([*np.flatnonzero(recorded), *np.flatnonzero(new), *rest]))

    def _method_of(self, model: Model) -> Method:
        """The method and options of this model, with this run's seed and resources."""
        shared = {name: getattr(self.method, name) for name in ("seed", "jobs", "scheduler", "memory", "impute")}
        return replace(method_like(model), **shared)

    def _has_options_of(self, method: Method) -> bool:
        return (method.name, values_of(method)) == (self.method.name, values_of(self.method))

    def _stand_in(self, previous: Previous) -> Scores:
        method, bags = self._method_of(previous.model), previous.training
        columns, its_columns = self.model.monitored.names, previous.model.monitored.names
        if self._has_options_of(method) and its_columns == columns:
            return self._out_of_fold
        dataset = bags.as_dataset()
        dataset = dataset.without(dict.fromkeys({*dataset.features, *columns} - set(its_columns), ""))
        folds = replace(self._split, bags=dataset, test_set=dataset)
        return cross_validate(method, folds, self.model.target).repeats[0].scores

    def _on_holdout(self, holdout: Bags, previous: Previous | None) -> _Test | str:
        """Both models' scores on the holdout, or the reason why it cannot be used."""
        kept = scorable_among(holdout, self.model.unscorable(holdout))
        if previous and previous.holdout is not None:
            previous = previous._replace(holdout=previous.holdout.where(kept))
        holdout = holdout.where(kept)
        target, y = self.model.target, self.model.target.encode(holdout)
        seen = seen_bags(self.model, holdout).seen
        if previous and previous.holdout is not None:
            seen |= seen_bags(previous.model, previous.holdout).seen
        fair = np.flatnonzero(~seen)
        if seen.any():
            whose = "the new model or the previous one" if previous else "the model"
            left_out = f"{holdout.source}: {seen.sum()} of its {len(y)} bags are not counted, because {whose} {WHY}."
            if len(fair) < FEWEST_BAGS or target.unlearnable(y[fair]) != target.unlearnable(y):
                return f"{left_out} Too few are left to judge on. Give a holdout of other bags and groups."
            warn(left_out)
        if previous and len(np.unique(y[fair], axis=0)) == 1:
            return f"{holdout.source} has only one label, so it cannot tell which model is better. Add other bags."
        old = previous.model.score(previous.holdout.take(fair)) if previous and previous.holdout is not None else None
        return _Test(self.model.score(holdout.take(fair)), old, y[fair], units_by_group(holdout.take(fair)))

    def _compared(self, verdict: Verdict, name: str, test: _Test, shortfall: float) -> Verdict:
        score, old_score = test.new.metrics(test.y)[name], test.old.metrics(test.y)[name] if test.old else None
        if score is None:
            source = (self.training.bags if self.holdout is None else self.holdout).source
            raise InputError(f"{source}: {verdict.metric} needs bags with different labels. Add some, or use --metric.")
        verdict = replace(verdict, bags=len(test.y), score=score, old_score=old_score)
        measured = f"The new model's {TITLES[name]} ({verdict.on}) is {written(name, score)}"
        if self.gate.min_score is not None and round(score, 12) < self.gate.min_score:
            return replace(verdict, reason=f"{measured}, below --min-score {self.gate.min_score:g}.")
        if old_score is None:
            return verdict
        loss = score - old_score if name in ERRORS else old_score - score
        error = standard_error(name, test.y, test.units, test.new, test.old)
        by_chance = max(soundness.ONE_IN_A_HUNDRED * error, SLIGHT * (old_score if name in ERRORS else 1))
        # Losses add up and gains pay them off. Up to a standard error is saved, since the best of many was lucky.
        verdict = replace(verdict, shortfall=max(shortfall + loss, min(shortfall, -error)))
        measured += f", and the old model's is {written(name, old_score)}"
        if loss > by_chance:
            return replace(verdict, reason=f"{measured}. Chance explains a loss of {written(name, by_chance)} at most.")
        # Models from nights far apart differ more by chance than these two do: by about the metric's own error.
        if loss > 0 and shortfall + loss > max(by_chance, standard_error(name, test.y, test.units, test.new)):
            total = f"With the losses of earlier retrainings that makes {written(name, shortfall + loss)}"
            return replace(verdict, reason=f"{measured}. {total}. To accept that, train once without --no-worse.")
        return verdict

"""Fits learners on parts of the training bags, and scores the rest."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.learner import Fit, Learner
from milcli.methods.training_data import TrainingData
from milcli.options import Workers
from milcli.parallel.jobs import run_each
from milcli.progress import track
from milcli.targets import Target, TwoClasses

ONE_AGAINST_THE_REST = TwoClasses(("rest", "one"))


@dataclass(frozen=True, eq=False)
class Problem:
    data: TrainingData
    target: Target
    y: Array
    weights: Array  # (bags,): the user's own, or all 1

    @property
    def everything(self) -> Array:
        """The split that holds no bag out."""
        return np.ones(len(self.y), bool)


@dataclass(eq=False)
class Trial:
    """What is known so far of one learner."""

    learner: Learner
    scores: Array  # (bags, outputs): out of fold; NaN for bags not yet held out
    fits: dict[int | None, Fit] = field(default_factory=dict)  # on all the bags, by output; None is for all outputs

    @classmethod
    def of(cls, learner: Learner, problem: Problem) -> "Trial":
        return cls(learner, np.full((len(problem.y), problem.target.outputs), np.nan))

    @property
    def scored(self) -> Array:
        return ~np.isnan(self.scores[:, 0])


class _Job(NamedTuple):
    trial: Trial
    output: int | None
    splits: list[Array]


def run_trials(problem: Problem, trials: list[Trial], splits: list[Array]) -> None:
    """Train on the bags for which each split is True, and score the others. One that is all True gives the fits."""
    jobs = [job for trial in trials for job in _jobs(trial, problem.target, splits)]
    calls = [partial(_fit_splits, job.trial.learner, job.output, job.splits) for job in jobs]
    workers = Workers() if problem.data.large else problem.data.workers  # there, they share out the passes
    for job, results in zip(jobs, run_each(calls, problem, "Training", workers), strict=True):
        outputs = slice(None) if job.output is None else [job.output]
        for split, result in zip(job.splits, results, strict=True):
            if isinstance(result, Fit):
                job.trial.fits[job.output] = result
            else:
                job.trial.scores[np.flatnonzero(~split)[:, None], np.arange(problem.target.outputs)[outputs]] = result


def _jobs(trial: Trial, target: Target, splits: list[Array]) -> list[_Job]:
    outputs = range(target.outputs) if trial.learner.one_vs_all else [None]
    runs = [splits] if trial.learner.warm_starts else [[split] for split in splits]
    return [_Job(trial, output, run) for output in outputs for run in runs if run]


def _fit_splits(learner: Learner, output: int | None, splits: list[Array], problem: Problem) -> list[Fit | Array]:
    """For each split the scores of the bags that it holds out, or if there are none, the fit."""
    target, y = problem.target, problem.y
    if output is not None:
        target, y = ONE_AGAINST_THE_REST, target.truth(y)[:, output].astype(int)
    prepared = learner.prepare(problem.data, target)
    results: list[Fit | Array] = []
    for split in track(splits, "Fitting", len(splits)):
        if output is not None and target.unlearnable(y[split]):  # a rare label, which none of these bags has
            results.append(np.full((np.count_nonzero(~split), 1), 2.0 * y[split][0] - 1))
        else:
            fit = prepared.fit(y, problem.weights * split)
            results.append(fit if split.all() else fit.held_out)
    return results

"""Fits candidates on parts of the training bags, and scores the rest."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.method import Candidate, Fit
from milcli.methods.passes import processes_for
from milcli.methods.training_data import TrainingData
from milcli.model.covariates import WithCovariates
from milcli.model.scorer import Scorer
from milcli.options import Workers
from milcli.parallel.deadline import OutOfTime, check_time, until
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
    """What is known so far of one candidate."""

    candidate: Candidate
    covariates: int  # how many each bag has
    scores: Array  # (bags, outputs): out of fold; NaN for bags not yet held out
    deadline: float | None = None
    in_time: bool = True
    fits: dict[int | None, Fit] = field(default_factory=dict)  # on all the bags, by output; None is for all outputs

    @classmethod
    def of(cls, candidate: Candidate, problem: Problem, deadline: float | None = None) -> "Trial":
        covariates = problem.data.bags.covariates
        scores = np.full((len(problem.y), problem.target.outputs), np.nan)
        return cls(candidate, 0 if covariates is None else covariates.shape[1], scores, deadline)

    @property
    def scored(self) -> Array:
        return ~np.isnan(self.scores[:, 0])

    def seeing(self, scorer: Scorer) -> Scorer:
        """One of its scorers, which gets the view of the bags that it was trained on."""
        view = self.candidate.view
        return scorer if view == "instances" else WithCovariates(scorer, self.covariates, view == "covariates")


class _Job(NamedTuple):
    candidate: Candidate
    output: int | None
    splits: list[Array]
    deadline: float | None


def run_trials(problem: Problem, work: dict[Trial, list[Array]]) -> None:
    """Train on the bags for which each split is True, and score the others. One that is all True gives the fits."""
    data, target = problem.data, problem.target
    jobs = [(trial, job) for trial, splits in work.items() for job in _jobs(trial, problem, splits)]
    workers = Workers(jobs=1) if data.large else data.workers  # there, they share out the passes
    calls = [partial(_run, job) for _, job in jobs]
    results = run_each(calls, problem, "Training", workers, processes_for(data.bags, data.memory))
    for (trial, job), result in zip(jobs, results, strict=True):
        trial.in_time &= result is not None
        outputs = np.arange(target.outputs) if job.output is None else [job.output]
        for split, outcome in zip(job.splits, result or [], strict=False):
            if isinstance(outcome, Fit):
                trial.fits[job.output] = outcome
            else:
                trial.scores[np.flatnonzero(~split)[:, None], outputs] = outcome


def _jobs(trial: Trial, problem: Problem, splits: list[Array]) -> list[_Job]:
    """The jobs of a trial. Where some labels are unknown, each output learns from bags of its own."""
    learner, target = trial.candidate.learner, problem.target
    apart = learner.one_vs_all or not target.known(problem.y).all()
    runs = [splits] if learner.warm_starts or learner.out_of_bag else [[split] for split in splits]
    outputs = range(target.outputs) if apart else [None]
    return [_Job(trial.candidate, output, run, trial.deadline) for output in outputs for run in runs if run]


def _run(job: _Job, problem: Problem) -> list[Fit | Array] | None:
    """Runs one job. Returns None if the time ran out."""
    try:
        with until(job.deadline):
            check_time()
            return _fit_splits(job, problem)
    except OutOfTime:
        return None


def _fit_splits(job: _Job, problem: Problem) -> list[Fit | Array]:
    """For each split the scores of the bags that it holds out, or if there are none, the fit."""
    learner, target, y, weights = job.candidate.learner, problem.target, problem.y, problem.weights
    if job.output is not None:
        weights = weights * target.known(y)[:, job.output]
        target, y = ONE_AGAINST_THE_REST, target.truth(y)[:, job.output].astype(int)
    fit_to = learner.prepare(problem.data.seen_as(job.candidate.view), target)
    if learner.out_of_bag:
        fit = fit_to(y, weights)
        return [fit if split.all() else fit.held_out[~split] for split in job.splits]
    results: list[Fit | Array] = []
    for split in track(job.splits, "Fitting", len(job.splits)):
        check_time()
        used = split & (weights > 0)
        if job.output is not None and target.unlearnable(y[used]):  # a rare label, which none of these bags has
            results.append(np.full((np.count_nonzero(~split), 1), 1.0 if y[used].any() else -1.0))
        else:
            fit = fit_to(y, weights * split)
            results.append(fit if split.all() else fit.held_out[~split[~used]])
    return results

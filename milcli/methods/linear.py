"""A linear model with a ridge penalty on each bag's summary: logistic, least squares or Cox, as the target has it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array, Matrix, squared_norms, stack
from milcli.data.bags import Bags
from milcli.data.instances import InMemory, Instances
from milcli.data.spool import Spool
from milcli.data.statistics import MOSTLY_ZERO, Statistics, reciprocal
from milcli.methods.grids import Grid
from milcli.methods.method import Fit, Learner, Prepared
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.linear import LIMIT, LinearModel, moments_of
from milcli.model.summaries import MOMENTS, means
from milcli.options import option, positive
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Target

COST, EMBEDDING_COST = 10.0, 3.0  # for terms whose squares sum to 1 in an average bag
MOST_STEPS = 500
NARROWEST_EMBEDDING = 64


@dataclass(kw_only=True, eq=False)
class Linear(Learner):
    """A linear model on each bag's summary."""

    name: ClassVar[str] = "linear"
    default_grid: ClassVar[Grid] = {"C": [0.1, 1, 10, 100, 1000]}
    takes_covariates: ClassVar[bool] = True

    C: float | None = option(None, "The cost of an error on a bag.  [default: 10]", positive, "NUMBER", flag="-C")

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        statistics = data.statistics
        if statistics.look_like_counts or statistics.zeros.mean() >= MOSTLY_ZERO:
            scaling, cost = _in_one_unit(statistics), COST
        elif _are_embeddings(data.sample.instances.matrix()):
            factor = np.full(data.width, 1 / np.linalg.norm(statistics.deviation))
            scaling, cost = Scaling(statistics.mean, factor), EMBEDDING_COST
        else:
            return partial(self._on_moments, data, target, data.summaries())
        rows = data.kept("means", partial(_means, data, scaling))
        return partial(replace(self, C=self.C or cost)._on_means, data, target, scaling, rows)

    def _on_moments(self, data: TrainingData, target: Target, summaries: Instances, y: Array, weights: Array) -> Fit:
        used, counted = self._bags(data, target, y, weights, 8 * len(MOMENTS) * data.width)
        terms = moments_of(summaries.take(used), data.width)
        spread = terms.std(axis=0) * (np.ptp(terms, axis=0) > 0)
        standard = Scaling(terms.mean(axis=0), reciprocal(spread))
        terms = standard(terms).clip(-LIMIT, LIMIT)
        cost = (self.C or COST) / max(float(np.count_nonzero(spread)), COST)
        model = LinearModel(data.standard_scaling, standard, *ridge(target, terms, y[used], counted, cost))
        return self._fit(model, summaries, weights)

    def _on_means(
        self, data: TrainingData, target: Target, scaling: Scaling, rows: Instances, y: Array, weights: Array
    ) -> Fit:
        """Among words, or the axes of an embedding, the least, the most and the spread of each add only noise."""
        used, counted = self._bags(data, target, y, weights, 1 if rows.sparse else 8 * data.width)
        terms = rows.take(used).astype(float)
        cost = (self.C or COST) * len(used) / ((terms * terms).sum() or 1)
        return self._fit(LinearModel(scaling, None, *ridge(target, terms, y[used], counted, cost)), rows, weights)

    def _bags(self, data: TrainingData, target: Target, y: Array, weights: Array, size: int) -> tuple[Array, Array]:
        """Those to learn from, at `size` bytes each, and their weights."""
        if self.balances_classes:
            weights = target.class_weights(y, weights)
        weights = affordable_bags(weights, target.strata(y), max(data.memory / 8 / size, 100), self.seed)
        return np.flatnonzero(weights), weights[weights > 0]

    def _fit(self, model: LinearModel, summaries: Instances, weights: Array) -> Fit:
        scores = np.concatenate([model.of_summaries(values) for _, values in summaries.blocks()])
        return Fit(model, scores[weights == 0], {"C": self.C or COST})


def ridge(target: Target, terms: Matrix, y: Array, weights: Array, cost: float) -> tuple[Array, Array]:
    """The coefficients and the bias that minimise  weights . losses + |coefficients|^2 / (2 cost).

    For a numeric target, coefficients count in halves of its standard deviation, which gives its loss the curvature
    that the logistic one has.
    """
    from scipy import optimize

    truth = target.truth(y)
    centre, unit = (0.0, 1.0) if truth.dtype == bool else (truth.mean(axis=0), truth.std() / 2 or 1.0)
    mean, root, total = weights @ terms / weights.sum(), np.sqrt(cost), weights.sum()

    def model(parameters: Array) -> tuple[Array, Array]:
        """The search has them centred and in the unit of the penalty, where it is well conditioned."""
        table = parameters.reshape(-1, target.outputs)
        coefficients = unit * root * table[:-1]
        return coefficients, centre + unit * table[-1] - mean @ coefficients

    def objective(parameters: Array) -> tuple[float, Array]:
        coefficients, bias = model(parameters)
        logits, penalised = terms @ coefficients + bias, parameters[: -target.outputs]
        loss = target.loss(logits, y, weights)
        errors = unit * loss.gradient
        by_terms = root * (terms.T @ errors - np.outer(mean, errors.sum(axis=0)))
        value = loss.each.sum() + penalised @ penalised / 2
        return value / total, np.concatenate([by_terms.ravel() + penalised, errors.sum(axis=0)]) / total

    start, options = np.zeros((terms.shape[1] + 1) * target.outputs), {"maxiter": MOST_STEPS, "ftol": 1e-10}
    return model(optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def _are_embeddings(values: Matrix) -> bool:
    """Whether these are many numbers that make vectors of one length, and so share a unit."""
    lengths = np.sqrt(squared_norms(values))
    return bool(values.shape[1] >= NARROWEST_EMBEDDING and lengths.std() < 0.01 * lengths.mean())


def _in_one_unit(statistics: Statistics) -> Scaling:
    """Rare features keep their relative sizes. A measurement that would drown them all is standardised."""
    rare = statistics.zeros > 0.5
    length = np.sqrt((statistics.deviation[rare] ** 2).sum())
    drowning = ~rare & (np.hypot(statistics.mean, statistics.deviation) > length)
    units = np.where(drowning, statistics.deviation, length) * (statistics.deviation > 0)
    return Scaling(statistics.mean * drowning, reciprocal(units))


def _means(data: TrainingData, scaling: Scaling) -> Instances:
    parts = data.each_chunk(partial(_scaled_means, scaling), "Averaging bags")
    if data.bags.instances.sparse:
        return InMemory(stack(list(parts)))
    spool = Spool(data.width, np.float32, data.memory / 8)
    for part in parts:
        spool.append(part)
    return spool.instances()


def _scaled_means(scaling: Scaling, bags: Bags) -> Matrix:
    return means(bags.mapped(scaling).loaded())

"""The numbers that a regression learns from: the labels or their logarithms, with an estimate in place of each bound.

Both are decided with a linear model on the inner folds. The method itself then sees plain numbers.
"""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.auto import plan_of
from milcli.methods.linear import Linear
from milcli.methods.method import Method, general_options
from milcli.options import built
from milcli.targets.calibration import Link, fit_line
from milcli.targets.regression import span_orders_of_magnitude, values_and_sides
from milcli.training.selection import select
from milcli.training.trials import Problem

ROUNDS = 3  # in which the linear model is fitted again to better estimates
STEPS = 30  # of the EM algorithm, in each round


def as_learned(method: Method, problem: Problem) -> tuple[Problem, Link]:
    """The problem to solve, and the link that leads from its numbers back to the labels."""
    if "interval" not in problem.target.offers:
        return problem, Link()
    values, sides = values_and_sides(problem.y)
    may_take_logarithms = bool(problem.data.splits) and span_orders_of_magnitude(values)
    link = Link.keeping_the_sign(values)
    # Bounds hide the long tail by which the two scales could be told apart.
    if may_take_logarithms and (sides.any() or _logarithms_fit_better(method, problem)):
        link = Link.of_logarithms(values)
    numbers = given = np.log(values) if link.logarithmic else values
    for _ in range(ROUNDS if problem.data.splits and sides.any() else 0):
        scores = _linear_scores(method, replace(problem, y=numbers))
        numbers = link.limited(_tobit(scores, given, sides, problem.weights)[0])
    return replace(problem, y=numbers), link


def plausible_labels(scores: Array, y: Array, link: Link, weights: Array) -> Array:
    """The labels on the learned scale.

    A random draw stands in for each bound, since expected values would make errors look small.
    """
    values, sides = values_and_sides(y)
    given = np.log(values) if link.logarithmic else values
    return link.limited(_tobit(scores, given, sides, weights)[1]) if sides.any() else given


def _logarithms_fit_better(method: Method, problem: Problem) -> bool:
    """Compares the two scales on square roots, which lie midway between them and so favour neither."""
    values, weights, errors = problem.y, problem.weights, []
    for link, y in ((Link.of_logarithms(values), np.log(values)), (Link.keeping_the_sign(values), values)):
        scores = _linear_scores(method, replace(problem, y=y))
        predictions = link(fit_line(scores, y, weights)(scores)[:, 0])
        errors.append(weights @ (np.sqrt(predictions) - np.sqrt(values)) ** 2)
    return bool(errors[0] < errors[1])


def _linear_scores(method: Method, problem: Problem) -> Array:
    """A linear model's out-of-fold scores, (bags, 1). Bags that no fold holds out get the mean."""
    linear = built(Linear, general_options(method) | {"calibrate": True})
    scores = select(linear, plan_of(linear, problem.data, problem.target), problem).scores
    return np.nan_to_num(scores, nan=float(np.nanmean(scores)))


def _tobit(scores: Array, given: Array, sides: Array, weights: Array) -> tuple[Array, Array]:
    """By a Tobit regression on the scores: the expected value of each label given its bound, and a random one."""
    from scipy import special

    numbers, unexplained = given, np.zeros(len(given))
    for _ in range(STEPS):
        predictions = fit_line(scores, numbers, weights)(scores)[:, 0]
        deviation = np.sqrt(np.average((numbers - predictions) ** 2 + unexplained, weights=weights)) or 1
        beyond = sides * (given - predictions) / deviation
        mills = np.sqrt(2 / np.pi) / special.erfcx(beyond / np.sqrt(2))  # the mean of a normal value above `beyond`
        numbers = np.where(sides, predictions + sides * deviation * mills, given)
        unexplained = np.abs(sides) * deviation**2 * (1 + beyond * mills - mills**2)
    log_tails = special.log_ndtr(-beyond) + np.log(np.random.default_rng(0).random(len(given)))
    return numbers, np.where(sides, predictions - sides * deviation * special.ndtri_exp(log_tails), given)

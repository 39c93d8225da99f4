"""Each member's share in a blend, from their out-of-fold scores. On some bags, with each member's scores calibrated:

    minimise  sum of losses(sum_k a_k logits_k + b) / the best mean loss  +  CAUTION * KL(a, prior),   a >= 0

The prior favours members with a low loss, but only mildly, and shuns those that hardly beat a constant. The more bags
there are, the more the first term decides, and it rewards a member that is right where the others are wrong.

On few bags such shares are partly luck. So they are learned on every half of the folds, and averaged. The halves that
lack a fold also tell how the blend does on bags that had no say in it.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.targets import Target

CAUTION = 3.0
PRIOR_SHARPNESS = 0.3
WEAK = 0.3  # of the best member's gain over a constant; under it, the prior falls with the gain
NEGLIGIBLE = 0.1  # of the largest share; such a member would only slow the model down
TOKEN_SHARE = 0.01
TELLING = 2.5  # plus one for each output: the gain in log-likelihood that noise seldom reaches


class Blend(NamedTuple):
    shares: Array  # (members,): they sum to 1
    weights: Array  # (members, outputs): of their scores
    unbiased: Array  # (bags, outputs): the blended scores, with each fold's shares learned on the others


def blend(
    target: Target, scores: Array, y: Array, weights: Array, folds: list[Array], balance: bool, needed: Array
) -> Blend:
    """Weighs the members. `scores` are (members, bags, outputs), and each fold is True for its bags.

    If none of the `needed` members earns a share, the first of them gets a token one.
    """
    if not folds:
        shares = np.full(len(scores), 1 / len(scores))
        return Blend(shares, np.repeat(shares[:, None], target.outputs, axis=1), scores[0])
    held_out = np.any(folds, axis=0)
    centres, spreads = scores[:, held_out].mean(axis=1), scores[:, held_out].std(axis=1)
    spreads = np.where(spreads > 1e-9 * spreads.max(), spreads, np.inf)  # a constant gets no weight
    standard = (scores - centres[:, None]) / spreads[:, None]
    halves = [np.any(some, axis=0) for some in combinations(folds, max(len(folds) // 2, 1))]
    halves = [half for half in halves if not target.unlearnable(y[half])] or [held_out]
    learned = np.array([_pulls(target, standard[:, half], y[half], weights[half], balance) for half in halves])

    pulls = _pruned(learned.mean(axis=0), needed)
    blended = np.einsum("mbo,mo->bo", standard, pulls)
    unbiased = blended.copy()
    for fold in folds:
        if others := [number for number, half in enumerate(halves) if not half[fold].any()]:
            each = np.einsum("mbo,mo->bo", standard, _pruned(learned[others].mean(axis=0), needed))
            unbiased[fold] = each[fold] * blended[held_out].std(axis=0) / np.maximum(each[held_out].std(axis=0), 1e-12)
    raw = np.where(np.isfinite(spreads).any(axis=0), pulls / spreads, pulls)
    totals = np.maximum(raw.sum(axis=0), 1e-300)
    return Blend(pulls.mean(axis=1), raw / totals, (unbiased + (raw * centres).sum(axis=0)) / totals)


def _pulls(target: Target, standard: Array, y: Array, weights: Array, balance: bool) -> Array:
    """The weights of the members' standardised scores, (members, outputs), which sum to 1."""
    fitted = [target.calibrate(each, y, weights, balance) for each in standard]
    logits = np.array([calibration(each) for calibration, each in zip(fitted, standard, strict=True)])
    counted = target.class_weights(y, weights) if balance else weights
    shares = blend_shares(target, logits, y, counted / counted.mean())
    pulls: Array = shares[:, None] * np.maximum([each.slope for each in fitted], 1e-100)
    pulls /= pulls.sum(axis=0)
    return pulls


def _pruned(pulls: Array, needed: Array) -> Array:
    shares = pulls.mean(axis=1)
    kept = shares >= NEGLIGIBLE * shares.max()
    pruned: Array = pulls * kept[:, None]
    if not kept[needed].any():
        pruned[needed.argmax()] = TOKEN_SHARE
    pruned /= pruned.sum(axis=0)
    return pruned


def blend_shares(target: Target, logits: Array, y: Array, weights: Array) -> Array:
    """Each member's share of the blend.

    `logits` are (members, bags, outputs), and `weights` (bags,) have a mean of 1. The shares sum to 1.
    """
    from scipy import optimize

    count, _, outputs = logits.shape
    log_prior, best = _prior(target, logits, y, weights)
    centred = logits - logits.mean(axis=1, keepdims=True)
    centre = np.exp(log_prior) @ logits.mean(axis=1)
    unit = centred.std()

    def objective(parameters: Array) -> tuple[float, Array]:
        logs, shift = parameters[:count], parameters[count:]
        shares = np.exp(logs)
        blended = np.tensordot(shares, centred, 1) + centre + unit * shift
        loss = target.loss(blended, y, weights)
        errors = loss.gradient / best
        value = loss.each.sum() / best + CAUTION * shares @ (logs - log_prior - 1)
        by_logs = shares * (np.tensordot(centred, errors, 2) + CAUTION * (logs - log_prior))
        return value, np.concatenate([by_logs, unit * errors.sum(axis=0)])

    start = np.concatenate([np.maximum(log_prior, -6), np.zeros(outputs)])
    bounds = [(-30, 3)] * count + [(None, None)] * outputs
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x
    shares: Array = np.exp(found[:count])
    shares /= shares.sum()
    return shares


def _prior(target: Target, logits: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """The logarithm of the prior over the members, and the best mean loss."""
    bags, constant = len(y), constant_loss(target, y, weights)
    losses = np.array([target.loss(each, y, weights).each.sum() for each in logits]) / bags
    # A numeric loss means something only beside that of a constant, whose squared error would count a half.
    best = max(losses.min(), 1e-12) if target.truth(y).dtype == bool else max(0.5 + losses.min() - constant, 1e-3)
    gains = np.maximum(constant - losses, 0) + best / (2 * bags)  # which luck alone would give
    logs = np.log(np.minimum(gains / (WEAK * gains.max()), 1))
    logs -= PRIOR_SHARPNESS * np.sqrt(bags) * np.minimum((losses - losses.min()) / best, 10)
    return logs - np.logaddexp.reduce(logs), best


def constant_loss(target: Target, y: Array, weights: Array) -> float:
    """The mean loss of a model that gives every bag the same score."""
    nothing = np.zeros((len(y), target.outputs))
    return float(target.loss(target.calibrate(nothing, y, weights, False)(nothing), y, weights).each.mean())

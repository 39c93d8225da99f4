"""Each candidate's share in a blend, from their calibrated out-of-fold scores.

    minimise  sum of losses(sum_k a_k odds_k + b) / the best mean loss  +  CAUTION * KL(a, prior),   a >= 0

The prior favours candidates with a low loss, but only mildly: on few bags a lone winner is mostly luck. The more
bags there are, the more the first term decides, and it rewards a candidate that is right where the others are wrong.
"""

import numpy as np

from milcli.data.arrays import Array
from milcli.targets import Target

CAUTION = 10.0
PRIOR_SHARPNESS = 0.3
NEGLIGIBLE = 0.1  # of the largest share; such a member would only slow the model down


def blend_shares(target: Target, logits: Array, y: Array, weights: Array) -> Array:
    """`logits` are (candidates, bags, outputs), and `weights` (bags,) have a mean of 1. The shares sum to 1."""
    from scipy import optimize

    count, bags, outputs = logits.shape
    losses = np.array([weights @ target.losses(each, y) for each in logits]) / bags
    best = max(losses.min(), 1e-12)
    if target.numeric:  # only the gain over a constant means anything, whose squared error would count a half
        constant = np.broadcast_to(target.truth(y).mean(axis=0), (bags, outputs))
        best = max(0.5 + losses.min() - weights @ target.losses(constant, y) / bags, 1e-3)
    log_prior = -PRIOR_SHARPNESS * np.sqrt(bags) * np.minimum((losses - losses.min()) / best, 10)
    log_prior -= np.logaddexp.reduce(log_prior)
    centred = logits - logits.mean(axis=1, keepdims=True)
    centre = np.exp(log_prior) @ logits.mean(axis=1)
    unit = centred.std()

    def objective(parameters: Array) -> tuple[float, Array]:
        logs, shift = parameters[:count], parameters[count:]
        shares = np.exp(logs)
        blended = np.tensordot(shares, centred, 1) + centre + unit * shift
        errors = weights[:, None] * target.gradient(blended, y) / best
        value = weights @ target.losses(blended, y) / best + CAUTION * shares @ (logs - log_prior - 1)
        by_logs = shares * (np.tensordot(centred, errors, 2) + CAUTION * (logs - log_prior))
        return value, np.concatenate([by_logs, unit * errors.sum(axis=0)])

    start = np.concatenate([np.maximum(log_prior, -6), np.zeros(outputs)])
    bounds = [(-30, 3)] * count + [(None, None)] * outputs
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    shares: Array = np.exp(found[:count])
    shares *= shares >= NEGLIGIBLE * shares.max()
    shares /= shares.sum()
    return shares

"""Whether one method is really better than another."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from milcli.data.arrays import Array

PERMUTATIONS = 50_000


def corrected_t_test(differences: Array, test_share: float) -> tuple[float | None, float | None]:
    """Nadeau and Bengio's paired test: training sets overlap, so the plain test finds too many winners.

    `test_share` is the size of a test set over that of its training set. Equal differences leave nothing to test.
    """
    from scipy import special

    if len(differences) < 2 or np.ptp(differences) < 1e-10:
        return None, None
    variance = differences.var(ddof=1) * (1 / len(differences) + test_share)
    t = float(differences.mean() / np.sqrt(variance))
    return t, float(2 * special.stdtr(len(differences) - 1, -abs(t)))


def holm(p_values: list[float | None]) -> list[float | None]:
    """The p-values, with Holm's correction for the number of tests."""
    corrected: list[float | None] = [None] * len(p_values)
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        highest = max(highest, (len(p_values) - rank) * p)
        corrected[place] = min(highest, 1.0)
    return corrected


def friedman(table: Array) -> tuple[Array, float, float]:
    """Mean ranks (1 is best), the statistic corrected for ties, and its p. One row per data set.

    The p comes from permuting the ranks within each set, and is exact where the permutations are few.
    """
    from scipy import stats

    sets, methods = table.shape
    table = table.round(12)
    ahead, level = (compare(table[:, None, :], table[:, :, None]).sum(axis=2) for compare in (np.greater, np.equal))
    ranks = ahead + (level + 1) / 2
    centred = ranks - (methods + 1) / 2
    scale = (methods - 1) / max((centred**2).sum(), 1e-12)

    def statistic(*columns: Array, axis: int) -> Array:
        return np.asarray(scale * sum(column.sum(axis=axis) ** 2 for column in columns))

    found = stats.permutation_test(
        centred.T,
        statistic,
        permutation_type="samples",
        n_resamples=PERMUTATIONS,
        alternative="greater",
        random_state=0,
    )
    return ranks.sum(axis=0) / sets, float(found.statistic), float(found.pvalue)


def compare(results: list[dict[str, Any]], folds: list[object], test_share: float) -> dict[str, Any]:
    """Tests each pair of results from the same folds, and all methods over the data sets at the lowest noise.

    `folds` has a value for each result, which is equal for those that tested the same bags in the same folds.
    """
    contests, by_data = defaultdict(list), defaultdict(list)
    least_noise = min(result["label_noise"] for result in results)
    for result, key in zip(results, folds, strict=True):
        contests[key, result["label_noise"]].append(result)
        if result["label_noise"] == least_noise:
            by_data[result["data"]].append(result)
    comparisons = [pair for entrants in contests.values() for pair in _pairs(entrants, test_share)]
    return {"comparisons": comparisons, "friedman": _overall(list(by_data.values()))}


def _pairs(entrants: list[dict[str, Any]], test_share: float) -> list[dict[str, Any]]:
    pairs = []
    for one, other in combinations(entrants, 2):
        if one["data"] != other["data"] and one["method"] != other["method"]:
            continue
        name = f"fold_{one['compared_by']}"
        differences = np.array(one[name], float) - np.array(other[name], float)
        differences = differences[~np.isnan(differences)]
        t, p = corrected_t_test(differences, test_share)
        difference = float(differences.mean()) if len(differences) else None
        names = {key: one[key] for key in ("data", "label_noise", "method")}
        names |= {"against": other["method"], "against_data": other["data"]}
        pairs.append(names | {"difference": difference, "t": t, "p_value": p})
    corrected = holm([pair["p_value"] for pair in pairs])
    return [pair | {"p_value": p} for pair, p in zip(pairs, corrected, strict=True)]


def _overall(rows: list[list[dict[str, Any]]]) -> dict[str, Any] | None:
    if len(rows) < 2 or len(rows[0]) < 2:
        return None
    ranks, statistic, p = friedman(np.array([[result[result["compared_by"]] for result in row] for row in rows], float))
    mean_ranks = {result["method"]: float(rank) for result, rank in zip(rows[0], ranks, strict=True)}
    return {"mean_ranks": mean_ranks, "statistic": statistic, "p_value": p}

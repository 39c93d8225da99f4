"""Patients in three groups by predicted risk: their Kaplan-Meier curves, the log-rank test and the hazard ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.statistics import ranks
from milcli.targets.survival import Survival, kaplan_meier, life_table, log_rank

NAMES = ("low", "middle", "high")
MOST_STEPS = 200  # of a curve that is reported
Z = 1.959964  # standard errors on each side of a 95% interval
# In a cross-validation each patient's risk was learned from the others' outcomes, and theirs from this patient's.
# So every pair counts twice, which doubles the variance of a test statistic.
SHARED_TRAINING = 2.0


@dataclass(frozen=True, eq=False)
class RiskGroups:
    y: Array
    groups: Array  # (patients,): positions in NAMES
    cuts: list[float] | None  # None where these patients were cut into thirds
    inflation: float  # of a statistic's variance, because the patients are not independent

    @classmethod
    def of(cls, risks: Array, y: Array, units: Array, cuts: list[float] | None, cross_validated: bool) -> "RiskGroups":
        thirds = (len(NAMES) * (ranks(risks) - 1) // len(y)).astype(int)
        groups = thirds if cuts is None else np.searchsorted(cuts, risks)
        return cls(y, groups, cuts, _design_effect(y, groups, units) * (SHARED_TRAINING if cross_validated else 1))

    def outcomes(self) -> dict[str, Array]:
        """The `y` of each group that has any patient."""
        return {NAMES[group]: self.y[self.groups == group] for group in np.unique(self.groups)}

    def summary(self, is_a_test: bool) -> dict[str, Any]:
        ratio, interval = self._hazard_ratio()
        return {
            "events": int(self.y[:, 1].sum()),
            "risk_groups": {name: curve(y) for name, y in self.outcomes().items()},
            "risk_cuts": self.cuts,
            "log_rank_p": log_rank(self.y, self.groups, self.inflation) if is_a_test else None,
            "hazard_ratio": ratio,
            "hazard_ratio_interval": interval if is_a_test else None,
        }

    def _hazard_ratio(self) -> tuple[float | None, list[float] | None]:
        """The high group's hazard over the low one's, by Cox's regression. None if it is 0 or infinite."""
        from scipy import optimize, special

        low, high = (self.y[self.groups == group] for group in (0, len(NAMES) - 1))
        times = np.unique(self.y[:, 0])
        tables = np.array([*life_table(low, times), *life_table(high, times)])
        low_at_risk, low_events, high_at_risk, high_events = tables[:, (tables[0] > 0) & (tables[2] > 0)]
        if not (low_events.any() and high_events.any()):
            return None, None
        events, log_odds = low_events + high_events, np.log(high_at_risk / low_at_risk)
        found = optimize.brentq(lambda slope: events @ special.expit(slope + log_odds) - high_events.sum(), -50, 50)
        shares = special.expit(found + log_odds)
        error = np.sqrt(self.inflation / (events @ (shares * (1 - shares))))
        return float(np.exp(found)), np.exp([found - Z * error, found + Z * error]).tolist()


def curve(y: Array) -> dict[str, Any]:
    """A Kaplan-Meier curve.

    With a 95% band by Greenwood's formula, on the log-log scale. `censored` counts those since the step before.
    """
    times, survival = kaplan_meier(y)
    at_risk, events = life_table(y, times)
    variances = np.cumsum(events / (at_risk * np.maximum(at_risk - events, 1)))
    is_inside = (survival > 0) & (survival < 1)
    powers = np.exp(Z * np.sqrt(variances) / -np.log(np.where(is_inside, survival, 0.5)))
    censored = np.searchsorted(np.sort(y[y[:, 1] == 0, 0]), times, "right")
    shown = np.linspace(0, len(times) - 1, min(len(times), MOST_STEPS)).astype(int)
    steps = {
        "times": times,
        "survival": survival,
        "lower": survival**powers,
        "upper": survival ** (1 / powers),
        "at_risk": at_risk,
    }
    listed = {name: values[shown].tolist() for name, values in steps.items()}
    return {
        "bags": len(y),
        "events": int(events.sum()),
        **listed,
        "censored": np.diff(censored[shown], prepend=0).tolist(),
    }


def _design_effect(y: Array, groups: Array, units: Array) -> float:
    """How far related bags that have different outcomes raise the variance of the score test for a trend."""
    parts = (groups - groups.mean()) * Survival(()).truth(y)[:, 0]
    parts -= parts.mean()
    return max(float((np.bincount(units, parts) ** 2).sum() / max(parts @ parts, 1e-300)), 1.0)

"""Each bag has a time, at which it either had the event or was last seen without it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array, texts
from milcli.data.dataset import Grouped
from milcli.data.statistics import ranks
from milcli.errors import InputError
from milcli.targets.calibration import Calibration, standardised
from milcli.targets.follow_up import events_of
from milcli.targets.metrics import CHANCE, Metrics
from milcli.targets.regression import numbers_in
from milcli.targets.target import Loss, Parsed, Target, texts_of


@dataclass(frozen=True)
class Survival(Target):
    """`y` is (bags, 2): the time, and 1 for an event. The one output is the risk, a log hazard ratio in Cox's model."""

    task: ClassVar[str] = "survival"
    headline: ClassVar[str] = "c_index"
    outcomes: ClassVar[Mapping[str, str]] = {"time": "number", "event": "event"}
    offers: ClassVar[frozenset[str]] = frozenset({"survival"})

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        y = cls(()).encode(bags)
        if not y[:, 1].any():
            raise InputError(
                f"{bags.source}: no bag has had the event, so there is no risk to learn. Check --event-column."
            )
        return cls((), _round_times(y[y[:, 1] == 1, 0]))

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("risk",)

    def encode(self, bags: Grouped) -> Array:
        for role in ("time", "event"):
            if role not in bags.bag_table:
                raise InputError(f"{bags.source}: --task survival needs a {role} column. Name it with --{role}-column.")
        events = bags.bag_table["event"]
        if events.dtype.kind != "f":  # it was not clear when it was read
            events = events_of(events.tolist(), bags.schema.name_of("event"), bags.source)
        return np.column_stack([numbers_in(bags, "time", "a length of time, 0 or more", least=0), events])

    @classmethod
    def parse(cls, y: Any, count: int, names: tuple[str, ...] = ()) -> Parsed:
        """Pairs of a time and an event, a frame of those two, or scikit-survival's records of an event and a time."""
        if fields := getattr(getattr(y, "dtype", None), "names", None):
            y = np.column_stack([y[name] for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")])
        elif {"time", "event"} <= set(getattr(y, "columns", ())):
            y = y[["time", "event"]]
        pairs = np.asarray(y, object)
        if pairs.shape != (count, 2):
            raise InputError(f"For survival, y needs a time and an event for each of the {count} bags.")
        times, events = (texts_of(column, count, "y") for column in pairs.T)
        name = str(getattr(y, "columns", ("time", "event"))[1])
        return Parsed({"time": times, "event": events_of(events.tolist(), name, "y")})

    def describe(self, bags: Grouped) -> Array:
        return texts(f"{'event' if event else 'censored'} at {time:g}" for time, event in self.encode(bags))

    def truth(self, y: Array) -> Array:
        """The martingale residuals of a model that knows nothing: the events, less those that were to be expected."""
        return -self.loss(np.zeros((len(y), 1)), y, np.ones(len(y))).gradient

    def strata(self, y: Array) -> Array:
        """Early events, late events and the censored."""
        event = y[:, 1] == 1
        late = np.zeros(len(y), bool)
        late[event] = ranks(y[event, 0]) > (event.sum() + 1) / 2
        return np.column_stack([event & ~late, late, ~event])

    def counts(self, y: Array) -> dict[str, int]:
        return {"event": int(y[:, 1].sum()), "censored": int((y[:, 1] == 0).sum())}

    def unlearnable(self, y: Array) -> str | None:
        return None if len(y) > 1 and y[:, 1].any() else "bags with an event"

    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        """Cox's negative log partial likelihood, with Breslow's rule for ties."""
        risks, events = logits[:, 0], y[:, 1]
        log_at_risk, log_hazard = _breslow(risks, y, weights)
        expected = np.exp(log_hazard + risks)
        return Loss(weights * (events * (log_at_risk - risks - 1) + expected), (weights * (expected - events))[:, None])

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        """Cox's regression on the score alone. The mean training bag has a risk of 0."""
        from scipy import optimize

        standard, centre, unit = standardised(scores)
        events = weights @ y[:, 1] / weights.mean()

        def loss(slope: float) -> float:
            return float(self.loss(slope * standard, y, weights).each.sum())

        found = optimize.minimize_scalar(loss, bounds=(1 / np.sqrt(events + 1), 10), options={"xatol": 1e-9})
        return Calibration(found.x / unit, -found.x * centre / unit)

    def fit_forecast(self, logits: Array, y: Array, weights: Array | None = None, *_: Any) -> Array:
        """The cumulative hazard at each horizon of a bag whose risk is 0."""
        hazard = np.exp(_breslow(logits[:, 0], y, np.ones(len(y)) if weights is None else weights)[1])
        return np.array([hazard[y[:, 0] <= horizon].max(initial=0) for horizon in self.horizons])

    def forecasts(self, logits: Array, fitted: Array, *_: Any) -> dict[str, Array]:
        ratios = np.exp(logits[:, 0].clip(max=700))
        pairs = zip(self.horizons, fitted, strict=False)
        return {f"survival_{horizon:g}": np.exp(-hazard * ratios) for horizon, hazard in pairs}

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        return {"c_index": concordance(scores[:, 0], y)}

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        found = concordance(scores[weights > 0, 0], self.encode(bags)[weights > 0])
        return np.nan if found is None else found

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return bool((metrics["c_index"] or 0) - 0.5 > CHANCE / np.sqrt(9 * max(y[:, 1].sum(), 1)))


def _breslow(risks: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """At each bag's time, the logs of the summed hazard ratios of those at risk, and of the cumulative hazard."""
    order = np.argsort(y[:, 0], kind="stable")
    times, log_weights = y[order, 0], np.log(np.maximum(weights, 1e-300))
    log_at_risk = np.logaddexp.accumulate((risks + log_weights)[order][::-1])[::-1][
        np.searchsorted(times, y[:, 0], "left")
    ]
    steps = np.where(y[:, 1] == 1, log_weights - log_at_risk, -np.inf)[order]
    return log_at_risk, np.logaddexp.accumulate(steps)[np.searchsorted(times, y[:, 0], "right") - 1]


def _round_times(times: Array) -> tuple[float, ...]:
    """Near the quartiles of the events' times, with one significant digit."""
    rounded = {float(f"{time:.1g}") for time in np.quantile(times, [0.25, 0.5, 0.75])}
    return tuple(sorted(time for time in rounded if 0 < time <= times.max()))


def concordance(risks: Array, y: Array) -> float | None:
    """Harrell's C: how often a bag with an event has a higher risk than one that outlasted it. A tie counts half."""
    order = np.lexsort([-y[:, 1], y[:, 0]])
    times, event, level = y[order, 0], y[order, 1] == 1, np.unique(risks, return_inverse=True)[1][order]
    last_tied = np.searchsorted(times[event], times[event], "right") - 1
    outlasting = len(y) - 1 - np.flatnonzero(event)[last_tied]  # for each event, how many bags at the end
    if not outlasting.any():
        return None
    backwards, own, won = level[::-1], level[event], 0.0
    for bit in range(int(outlasting.max()).bit_length()):  # those bags are one run for each bit of their number
        keys = np.sort((np.arange(len(y)) >> bit) * len(y) + backwards)
        has_bit = (outlasting >> bit) & 1 == 1
        run = (outlasting[has_bit] >> bit) - 1
        below, tied = (np.searchsorted(keys, run * len(y) + own[has_bit], side) for side in ("left", "right"))
        won += ((below + tied) / 2 - (run << bit)).sum()
    return float(won / outlasting.sum())


def kaplan_meier(y: Array) -> tuple[Array, Array]:
    """The distinct times, and the share that survives each."""
    times = np.unique(y[:, 0])
    at_risk, events = life_table(y, times)
    return times, np.cumprod(1 - events / at_risk)


def log_rank(y: Array, groups: Array, inflation: float = 1) -> float | None:
    """The p-value of the test that all groups have one hazard. Dependence multiplies the variance by `inflation`."""
    from scipy import special

    times = np.unique(y[y[:, 1] == 1, 0])
    at_risk, events = np.swapaxes([life_table(y[groups == group], times) for group in np.unique(groups)], 0, 1)
    if len(at_risk) < 2 or not len(times):
        return None
    everyone, all_events = at_risk.sum(axis=0), events.sum(axis=0)
    shares = at_risk / everyone
    variances = shares * all_events * (everyone - all_events) / np.maximum(everyone - 1, 1)
    covariance = np.diag(variances.sum(axis=1)) - variances @ shares.T
    excess = (events - shares * all_events).sum(axis=1)[1:]
    return float(special.chdtrc(len(excess), excess @ np.linalg.pinv(covariance[1:, 1:]) @ excess / inflation))


def life_table(y: Array, times: Array) -> tuple[Array, Array]:
    """How many are at risk at each of these times, and how many have the event."""
    events = np.sort(y[y[:, 1] == 1, 0])
    at_risk = len(y) - np.searchsorted(np.sort(y[:, 0]), times, "left")
    return at_risk, np.searchsorted(events, times, "right") - np.searchsorted(events, times, "left")

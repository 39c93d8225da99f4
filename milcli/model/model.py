"""A trained model: plain arrays and a few words, which score bags with NumPy alone."""

from dataclasses import dataclass, field, replace

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.errors import InputError
from milcli.model.known_bags import KnownBags
from milcli.model.record import Record
from milcli.model.reference import Reference, monitored
from milcli.model.scorer import Scorer
from milcli.model.scores import Scores
from milcli.preprocessing.cleaning import Cleaning
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.progress import track
from milcli.targets import Target
from milcli.targets.calibration import Calibration


@dataclass(frozen=True, eq=False)
class UsualScores:
    """The calibrated out-of-fold scores of the training bags, each (outputs,)."""

    mean: Array
    deviation: Array
    expected: Array  # the mean probability, or prediction


@dataclass(frozen=True, eq=False)
class Model:
    """A bag's score is calibration(sum of weight * scorer's score) - threshold."""

    method: str
    target: Target
    preprocessor: Preprocessor
    cleaning: Cleaning
    scorers: tuple[Scorer, ...]
    weights: Array  # (scorers, outputs), none negative
    calibration: Calibration | None
    threshold: Array  # (outputs,), in log-odds
    forecast: Array  # what the target's `forecasts` need; empty if there are none
    reference: Reference
    usual_scores: UsualScores | None
    known_bags: KnownBags
    record: Record
    shortfall: dict[str, float] = field(default_factory=dict)  # by metric: what the gate has let it lose, in all

    @property
    def encoding(self) -> Encoding:
        return self.preprocessor.encoding

    @property
    def monitored(self) -> Encoding:
        """The columns of `reference`: the features, and then the user's covariates."""
        return monitored(self.preprocessor)

    def score(self, bags: Bags) -> Scores:
        """The bags are what the preprocessor made. They are read a chunk at a time."""
        chunks = bags.chunks()
        bare = bags.bare()
        return Scores.joined([self._score(bare.take(chunk)) for chunk in track(chunks, "Scoring", len(chunks))])

    def recorded_scores(self) -> Scores:
        """The out-of-fold scores of those training bags that have one. Each bag stands as a single instance."""
        logits = self.known_bags.logits
        scores = logits - self.threshold
        return Scores(
            self.target, scores, None if self.calibration is None else logits, {}, scores, np.arange(len(logits) + 1)
        )

    def imputing(self) -> "Model":
        """The same model, but one that fills in missing values with the training means."""
        fill = self.reference.mean[: len(self.encoding.columns)] if self.cleaning.fill is None else self.cleaning.fill
        return replace(self, cleaning=replace(self.cleaning, fill=fill))

    def _score(self, chunk: Bags) -> Scores:
        bags = self.cleaning.view(chunk).loaded()
        totals = np.zeros((len(bags), self.target.outputs))
        evidence = np.zeros((len(bags.instances), self.target.outputs))
        with np.errstate(over="ignore", invalid="ignore"):
            for scorer, weight in zip(self.scorers, self.weights, strict=True):
                of_bags, of_instances = scorer.score(bags)
                totals += weight * of_bags
                evidence += weight * of_instances
            if self.calibration is not None:
                totals = self.calibration(totals)
                evidence *= self.calibration.slope
            scores = totals - self.threshold
            behind_best = evidence - np.repeat(segment_max(evidence, bags.offsets), bags.sizes, axis=0)
            instances = np.repeat(scores, bags.sizes, axis=0) + behind_best
        if not np.isfinite(instances).all():
            raise InputError(f"{bags.source}: some values are too large to score. Check their units.")
        logits = None if self.calibration is None else totals
        forecasts = self.target.forecasts(totals, self.forecast) if len(self.forecast) else {}
        return Scores(self.target, scores, logits, forecasts, instances, bags.offsets, evidence)

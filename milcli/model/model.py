"""A trained model: plain arrays and a few words, which score bags with NumPy alone."""

from dataclasses import dataclass, field, replace

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.errors import InputError
from milcli.model.covariates import WithCovariates
from milcli.model.evidence import EvidenceScale
from milcli.model.known_bags import KnownBags
from milcli.model.known_terms import without_known_terms
from milcli.model.novelty import Novelty
from milcli.model.record import Record
from milcli.model.reference import Reference, monitored
from milcli.model.scorer import Scorer
from milcli.model.scores import Scores
from milcli.preprocessing.cleaning import Cleaning
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.progress import track
from milcli.targets import Target
from milcli.targets.calibration import Calibration, Link


@dataclass(frozen=True, eq=False)
class UsualScores:
    """The calibrated out-of-fold scores of the training bags, each (outputs,)."""

    mean: Array
    deviation: Array
    expected: Array  # the mean probability, or prediction


@dataclass(frozen=True, eq=False)
class Model:
    """A bag's score is link(calibration(sum of weight * scorer's score)) - threshold."""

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
    link: Link = field(default_factory=Link)
    needs_terms: bool = False  # whether a bag with no known word, substructure or category gets no prediction
    ranks_in_context: bool = False  # as in format 3, where covariates had a say in the order of a bag's instances
    novelty: Novelty | None = None  # models of formats 1 to 3 have neither this nor the next
    evidence_scale: EvidenceScale | None = None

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

    def totals(self, bags: Bags) -> tuple[Array, Array, Array]:
        """For a cleaned and loaded chunk: the calibrated scores, and the instances' evidence, twice.

        First comes the evidence beside each bag's own covariates, and then that beside the typical ones.
        """
        totals = np.zeros((len(bags), self.target.outputs))
        in_context, alone = np.zeros((2, len(bags.instances), self.target.outputs))
        for scorer, weight in zip(self.scorers, self.weights, strict=True):
            of_bags, of_instances = scorer.score(bags)
            totals += weight * of_bags
            in_context += weight * of_instances
            if isinstance(scorer, WithCovariates) and not scorer.alone:
                usual = self.reference.mean[len(self.encoding.columns) :]
                typical = np.tile(np.pad(usual, (0, scorer.width - len(usual))), (len(bags), 1))
                of_instances = scorer.score(replace(bags, covariates=typical))[1]
            alone += weight * of_instances
        if self.calibration is None:
            return totals, in_context, alone
        return self.calibration(totals), in_context * self.calibration.slope, alone * self.calibration.slope

    def unscorable(self, bags: Bags) -> Array:
        """True for each bag that holds nothing that the model knows, and so would get a prediction from nothing."""
        if self.needs_terms or self.preprocessor.reads_only_words:
            return without_known_terms(bags, self.preprocessor)
        return np.zeros(len(bags), bool)

    def _score(self, chunk: Bags) -> Scores:
        bags = self.cleaning.view(chunk).loaded()
        with np.errstate(over="ignore", invalid="ignore"):
            totals, in_context, evidence = self.totals(bags)
            ranking = in_context if self.ranks_in_context else evidence
            behind_best = ranking - np.repeat(segment_max(ranking, bags.offsets), bags.sizes, axis=0)
            if not (np.isfinite(totals).all() and np.isfinite(behind_best).all()):
                raise InputError(f"{bags.source}: some values are too large to score. Check their units.")
            novelty = self.novelty(bags) if self.novelty else None
        logits = self.link(totals)
        scores = logits - self.threshold
        best = np.repeat(scores, bags.sizes, axis=0)
        forecasts = {}
        if len(self.forecast):
            forecasts = self.target.forecasts(self.link.limited(totals), self.forecast, bags.sizes, novelty)
        return Scores(
            target=self.target,
            bags=scores,
            logits=None if self.calibration is None else logits,
            forecasts={name: self.link(column) for name, column in forecasts.items()},
            instances=best * np.exp(behind_best) if self.link.logarithmic else best + behind_best,
            offsets=bags.offsets,
            evidence=evidence,
            novelty=novelty,
            unscorable=self.unscorable(chunk),
        )

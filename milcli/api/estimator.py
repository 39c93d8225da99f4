"""What every estimator does, as scikit-learn expects it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if

from milcli.api.inputs import Path
from milcli.api.labels import INDICATORS, Labels, labels_of, recoded_positive, typed_names
from milcli.data.arrays import Array, Matrix
from milcli.data.bags import Bags
from milcli.data.encoding import numbered_features
from milcli.data.labels import label_key
from milcli.errors import InputError
from milcli.io import Layout, bags_of, texts_of
from milcli.io.wrappers import matched
from milcli.methods import make_methods
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.record import Origin
from milcli.model.scores import Scores
from milcli.monitoring.checks import checked_training_set, warn_if_useless, without_leaks
from milcli.options import check_names
from milcli.store import archive
from milcli.store.atomic import Output
from milcli.targets import Classes, MultiLabel, Regression, TwoClasses
from milcli.training.train import train

Data = Bags | Sequence[Matrix]


class NotFittedError(InputError, exceptions.NotFittedError):  # type: ignore[misc]
    """Ours and scikit-learn's."""


def _has_probabilities(estimator: "Estimator") -> bool:
    calibrated = estimator.model_.calibration is not None if "model_" in vars(estimator) else estimator.calibrate
    return calibrated and estimator.task != Regression.task


def _if(condition: Callable[["Estimator"], bool]) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    return cast(Any, available_if(condition))  # type: ignore[no-any-return]


class Estimator(BaseEstimator, Method):  # type: ignore[misc]
    """The keyword arguments are the training options of `mil train`, and are only stored until `fit`."""

    # `bags` is scikit-learn's X. Groups are always wanted, since the inner folds must keep them whole too.
    __metadata_request__fit: ClassVar = {"bags": UNUSED, "groups": True}
    __metadata_request__score: ClassVar = {"bags": UNUSED}
    __metadata_request__predict: ClassVar = {"bags": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"bags": UNUSED}
    __metadata_request__decision_function: ClassVar = {"bags": UNUSED}

    model_: Model

    def fit(
        self, bags: Data, y: Any = None, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on a list of matrices or frames, one a bag, or on what `read_bags` gave, which has its own labels."""
        options = self.get_params() | {"positive_label": recoded_positive(self.positive_label)}
        (method,) = make_methods([self.name], options)
        data = bags_of(bags)
        if y is None and data.labels is None:
            raise InputError("There are no labels. Pass y, with one for each bag.")
        labels = Labels(cast(Array, data.labels), "str") if y is None else labels_of(y, len(data), method.task)
        data = replace(data, labels=labels.texts)
        if groups is not None:
            data = replace(data, groups=texts_of(groups, len(data), "groups"))
        weights = _weights(sample_weight, len(data))
        if not weights.all():
            data, weights = data.take(np.flatnonzero(weights)), weights[weights > 0]
        target = labels.target or method.target_of(data)
        data = without_leaks(data, target, Layout().keeps)
        training_set = checked_training_set(data, method)
        model = train(
            method, data, training_set=training_set, target=target, weights=weights, origin=Origin({}, labels.type)
        )
        warn_if_useless(model, data)
        self.model_ = model
        return self

    @property
    def classes_(self) -> Array:
        """Sorted, as scikit-learn expects. The labels of a multi-label model are in the order of its columns."""
        if not self._fitted().target.names:
            raise AttributeError("A regression has no classes.")
        return self._names()[self._order()]

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().encoding.features)

    @property
    def feature_names_in_(self) -> Array:
        names = self._fitted().encoding.names
        if names == numbered_features(len(names)):
            raise AttributeError("The features had no names.")
        return np.array(names, object)

    def predict(self, bags: Data) -> Array:
        """In the form that `y` had. Sets of labels come joined by semicolons."""
        model, predictions = self._fitted(), self._score(bags).predictions
        if isinstance(model.target, Classes):
            labels: Array = self._names()[predictions]
            return labels
        if model.record.label_type == INDICATORS:
            return predictions.astype(int)
        return np.array(model.target.decode(predictions))

    @_if(_has_probabilities)
    def predict_proba(self, bags: Data) -> Array:
        """One column for each of `classes_`."""
        return cast(Array, self._score(bags).probabilities)[:, self._order()]

    @_if(lambda estimator: estimator.task != Regression.task)
    def decision_function(self, bags: Data) -> Array:
        """With two classes, above 0 for `classes_[1]`. Otherwise one column for each of `classes_`."""
        scores, order = self._score(bags), self._order()
        if isinstance(scores.target, TwoClasses):
            return scores.bags[:, 0] * (1 if order[1] else -1)
        return scores.bags[:, order]

    @_if(lambda estimator: estimator.task == Regression.task and estimator.calibrate)
    def predict_interval(self, bags: Data) -> Array:
        """(bags, 2): the ends of each 90% prediction interval."""
        scores = self._score(bags)
        if not scores.forecasts:
            raise InputError("This model had too few bags to learn intervals from. Add bags.")
        return np.column_stack(list(scores.forecasts.values()))

    def instance_scores(self, bags: Data) -> list[Array]:
        """One array a bag: how far each instance speaks for the positive class, or else the predicted one.

        For a multi-label model, each array has one column a label.
        """
        scores = self._score(bags)
        values = scores.instances if isinstance(scores.target, MultiLabel) else scores.reported_instances
        return np.split(values, scores.offsets[1:-1])

    def score(self, bags: Data, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, or for a regression R2."""
        scores = self._score(bags)
        target, count = scores.target, len(scores.bags)
        truth, weights = labels_of(y, count, target.task, target.names).texts, _weights(sample_weight, count)
        if isinstance(target, Regression):
            from sklearn.metrics import r2_score

            return float(r2_score(truth.astype(float), scores.reported, sample_weight=weights))
        key = _label_set if isinstance(target, MultiLabel) else label_key
        pairs = zip(target.decode(scores.predictions), truth, strict=True)
        return float(np.average([key(one) == key(other) for one, other in pairs], weights=weights))

    def save(self, path: Path) -> None:
        """Write the archive that `mil predict` and `load_model` read."""
        archive.save(self._fitted(), Output(os.fspath(path)))

    def set_params(self, **params: Any) -> Self:
        check_names(params, self)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        targets, inputs = TargetTags(required=True), InputTags(two_d_array=False)
        if self.task == Regression.task:
            return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=inputs)
        classifier = ClassifierTags(multi_label=self.task == MultiLabel.task)
        return Tags("classifier", targets, classifier_tags=classifier, input_tags=inputs)

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _names(self) -> Array:
        model = self._fitted()
        return typed_names(model.target, model.record.label_type)

    def _order(self) -> Array:
        names = self._names()
        return np.argsort(names) if isinstance(self._fitted().target, Classes) else np.arange(len(names))

    def _score(self, bags: Data) -> Scores:
        model = self._fitted()
        return model.score(matched(bags_of(bags, len(model.encoding.columns), model.encoding), model.encoding))


def _label_set(joined: str) -> object:
    return {label_key(label.strip()) for label in joined.split(";") if label.strip()}


def _weights(sample_weight: ArrayLike | None, count: int) -> Array:
    try:
        weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, float)
    except (TypeError, ValueError):
        weights = np.zeros(0)
    if weights.shape != (count,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"sample_weight needs a number for each of the {count} bags: none below 0, and not all 0.")
    return weights

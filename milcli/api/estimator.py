"""What every estimator does, as scikit-learn expects it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if

from milcli.api.docstrings import described
from milcli.api.inputs import Path, target_kind, typed
from milcli.data.arrays import Array, Matrix
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.encoding import Encoding
from milcli.data.labels import finder
from milcli.data.schema import numbered_features
from milcli.errors import InputError
from milcli.evaluation.valueless import no_values, unscorable, valueless
from milcli.io import dataset_of
from milcli.io.assemble import refuse_gaps
from milcli.methods import make_methods
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.record import Origin
from milcli.model.scores import Scores
from milcli.monitoring import checks
from milcli.options import check_names
from milcli.store import archive
from milcli.store.atomic import Output
from milcli.targets.multi_label import INDICATORS
from milcli.targets.target import Parsed, has_outcome, texts_of
from milcli.training.train import train

Data = Bags | Sequence[Matrix]
F = TypeVar("F")

_DOCSTRING = """{summary}

Parameters
----------
{parameters}

Examples
--------
>>> import milcli, numpy as np
>>> random, labels = np.random.default_rng(0), [0, 1] * 10
>>> bags = [np.vstack([random.normal(size=(3, 2)), random.normal(6 * label, size=2)]) for label in labels]
>>> milcli.{name}().fit(bags, labels).predict([[[0, 0], [6, 6]], [[0, 0], [0, 1]]]).tolist()
[1, 0]
"""


class NotFittedError(InputError, exceptions.NotFittedError):  # type: ignore[misc]
    """Ours and scikit-learn's."""


def _offers(estimator: "Estimator", what: str) -> bool:
    return what in target_kind(estimator.task).offers


def _has_probabilities(estimator: "Estimator") -> bool:
    calibrated = estimator.model_.calibration is not None if "model_" in vars(estimator) else estimator.calibrate
    return calibrated and _offers(estimator, "probabilities")


def _if(condition: Callable[["Estimator"], bool]) -> Callable[[F], F]:
    return cast(Any, available_if(condition))


class Estimator(BaseEstimator, Method):  # type: ignore[misc]
    """The keyword arguments are the training options of `mil train`, and are only stored until `fit`."""

    # `bags` is scikit-learn's X. Groups are always wanted, since the inner folds must keep them whole too.
    __metadata_request__fit: ClassVar = {"bags": UNUSED, "groups": True, "keep_column": UNUSED}
    __metadata_request__score: ClassVar = {"bags": UNUSED}
    __metadata_request__predict: ClassVar = {"bags": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"bags": UNUSED}
    __metadata_request__decision_function: ClassVar = {"bags": UNUSED}

    model_: Model

    def __init_subclass__(cls, **more: Any) -> None:
        super().__init_subclass__(**more)
        if cls.__module__.startswith("milcli."):
            cls.__doc__ = _DOCSTRING.format(summary=cls.__doc__, parameters=described(cls), name=cls.__name__)

    def fit(
        self,
        bags: Data,
        y: Any = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        covariates: Any = None,
        keep_column: Sequence[str] = (),
    ) -> Self:
        """Train, and return the estimator.

        Parameters
        ----------
        bags : list of matrices or DataFrames, or the result of `read_bags`
            One per bag, with one row per instance. Matrices may be sparse.
        y : array-like, optional
            One label per bag. The result of `read_bags` has its own.
        groups : array-like, optional
            One per bag, such as its patient. Inner folds keep a group together.
        sample_weight : array-like, optional
            One per bag.
        covariates : DataFrame or matrix, optional
            One row per bag.
        keep_column : list of str
            Features to keep, though they look like ids or copies of the label.
        """
        (method,) = make_methods([self.name], self.get_params())
        dataset, kind = dataset_of(bags, None, covariates), target_kind(method.task)
        columns, label_type, target = Parsed({}) if y is None else kind.parse(y, len(dataset))
        dataset = dataset.with_columns(**columns)
        if not has_outcome(dataset, kind).all():
            raise InputError("There are no labels, or some are missing. Pass y, with one for each bag.")
        if not method.impute:
            refuse_gaps(dataset)
        _check_positive_label(method.positive_label, dataset)
        if groups is not None:
            dataset = dataset.with_columns(group=texts_of(groups, len(dataset), "groups"))
        if keep_column:
            dataset = replace(dataset, layout={**dataset.layout, "keep_column": list(np.atleast_1d(keep_column))})
        weights = _weights(sample_weight, len(dataset))
        _refuse(dataset.ids[valueless(dataset)])
        if not weights.all():
            dataset, weights = dataset.take(np.flatnonzero(weights)), weights[weights > 0]
        target = target or method.target_of(dataset)
        training_set = checks.checked_training_set(checks.screened(dataset, target), method)
        self.model_ = train(
            method, training_set, target, weights=weights, origin=Origin(dict(dataset.layout), label_type)
        )
        checks.warn_if_useless(self.model_, training_set.bags)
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

    def predict(self, bags: Data, covariates: Any = None) -> Array:
        """In the form that `y` had. Sets of labels come joined by semicolons, and survival gives the risk."""
        model, predictions = self._fitted(), self._score(bags, covariates).predictions
        if model.record.label_type == INDICATORS:
            return predictions.astype(int)
        return np.array(typed(model.target.decode(predictions), model.record.label_type))

    @_if(_has_probabilities)
    def predict_proba(self, bags: Data, covariates: Any = None) -> Array:
        """One column for each of `classes_`."""
        return cast(Array, self._score(bags, covariates).probabilities)[:, self._order()]

    @_if(lambda estimator: _offers(estimator, "probabilities") and not _offers(estimator, "grades"))
    def decision_function(self, bags: Data, covariates: Any = None) -> Array:
        """With two classes, above 0 for `classes_[1]`. Otherwise one column for each of `classes_`."""
        scores, order = self._score(bags, covariates), self._order()
        if scores.target.positive_label is not None:
            return scores.bags[:, 0] * (1 if order[1] else -1)
        return scores.bags[:, order]

    @_if(lambda estimator: _offers(estimator, "interval") and estimator.calibrate)
    def predict_interval(self, bags: Data, covariates: Any = None) -> Array:
        """(bags, 2): the ends of each 90% prediction interval."""
        return self._forecasts(bags, covariates)

    @_if(lambda estimator: _offers(estimator, "survival") and estimator.calibrate)
    def predict_survival(self, bags: Data, covariates: Any = None) -> dict[float, Array]:
        """For each of a few round times, every bag's probability of getting that far without the event."""
        return dict(zip(self._fitted().target.horizons, self._forecasts(bags, covariates).T, strict=True))

    def instance_scores(self, bags: Data, covariates: Any = None) -> list[Array]:
        """One array per bag: how far each instance speaks for the positive class, or else the predicted one.

        For a multi-label model, each array has one column a label.
        """
        scores = self._score(bags, covariates)
        values = scores.instances if _offers(self, "several_labels") else scores.reported_instances
        return np.split(values, scores.offsets[1:-1])

    def score(self, bags: Data, y: Any, sample_weight: ArrayLike | None = None, covariates: Any = None) -> float:
        """The accuracy; or R2 for a regression, and the C-index for survival."""
        target, dataset = self._fitted().target, self._dataset(bags, covariates)
        scores, weights = self._score(dataset), _weights(sample_weight, len(dataset))
        columns = {} if y is None else target.parse(y, len(dataset), target.names).columns
        return target.score(scores.bags, dataset.with_columns(**columns), weights)

    def save(self, path: Path) -> None:
        """Write the archive that `mil predict` and `load_model` read."""
        archive.save(self._fitted(), Output(os.fspath(path)))

    def set_params(self, **params: Any) -> Self:
        check_names(params, self)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        targets, inputs = TargetTags(required=True), InputTags(two_d_array=False)
        if not _offers(self, "probabilities"):
            return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=inputs)
        return Tags(
            "classifier",
            targets,
            classifier_tags=ClassifierTags(multi_label=_offers(self, "several_labels")),
            input_tags=inputs,
        )

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _names(self) -> Array:
        model = self._fitted()
        return np.array(typed(model.target.names, model.record.label_type))

    def _order(self) -> Array:
        names = self._names()
        return np.arange(len(names)) if _offers(self, "several_labels") else np.argsort(names)

    def _dataset(self, bags: Data | Dataset, covariates: Any) -> Dataset:
        return dataset_of(bags, self._fitted().preprocessor.schema, covariates)

    def _score(self, bags: Data | Dataset, covariates: Any = None) -> Scores:
        model, dataset = self._fitted(), self._dataset(bags, covariates)
        encoded = model.preprocessor.transform(dataset)
        _refuse(dataset.ids[unscorable(dataset, encoded, model)], model.encoding)
        return model.score(encoded)

    def _forecasts(self, bags: Data, covariates: Any) -> Array:
        if not (forecasts := self._score(bags, covariates).forecasts):
            raise InputError("This model had too few bags to learn more than a bare prediction from. Add bags.")
        return np.column_stack(list(forecasts.values()))


def _refuse(empty_bags: Array, encoding: Encoding | None = None) -> None:
    if len(empty_bags):
        raise InputError(f"There is nothing to go by: {no_values(empty_bags.tolist(), encoding)}. Leave it out.")


def _check_positive_label(label: str | None, dataset: Dataset) -> None:
    if label is not None and set(dataset.bag_table.get("label", ())) == {"0", "1"} and finder("01")(label) < 0:
        raise InputError(
            f"positive_label is {label!r}, but y holds 0 and 1, as it does once cross_val_predict has recoded it. "
            f"Pass y == {label!r} as y, and leave positive_label out."
        )


def _weights(sample_weight: ArrayLike | None, count: int) -> Array:
    try:
        weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, float)
    except (TypeError, ValueError):
        weights = np.zeros(0)
    if weights.shape != (count,) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"sample_weight needs a number for each of the {count} bags: none below 0, and not all 0.")
    return weights

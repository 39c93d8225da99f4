"""How far the user's covariates get without the instances."""

from dataclasses import replace
from warnings import catch_warnings

import numpy as np

from milcli.data.dataset import Dataset
from milcli.errors import InputError, MilWarning, warn
from milcli.evaluation.assessment import Assessment
from milcli.evaluation.cross_validation import Protocol, cross_validate
from milcli.evaluation.folds import Folds
from milcli.methods.auto import Auto
from milcli.methods.linear import Linear
from milcli.methods.method import Method, general_options
from milcli.options import built

FEWEST_GROUPS = 30  # on fewer of a saved model's test bags, covariates would look weaker than they are


def of_covariates(assessment: Assessment, method: Method, folds: Folds | None = None) -> Assessment | None:
    """Tests the covariates alone on the same folds. None if there are no covariates.

    For a saved model, which has no folds, they are cross-validated on the tested bags.
    Their model is as flexible as the one that they get beside the instances, or its gain would be credited to those.
    """
    if assessment.bags.as_dataset().covariates is None or assessment.on_training_bags:
        return None
    if folds is None and assessment.units.max() + 1 < FEWEST_GROUPS:
        return None
    shared = general_options(method) | {"impute": True, "scale": "auto"}
    alone = built(Linear if isinstance(method, Linear) else Auto, shared | {"positive_label": None})
    try:
        folds = folds or _folds_of(assessment, method.seed)
        folds = replace(folds, bags=_as_bags(folds.bags), test_set=_as_bags(folds.test_set), given=False)
        with catch_warnings(action="ignore", category=MilWarning):  # the user's own method has said it all
            found = cross_validate(alone, folds, assessment.target, assessment.label_noise)
    except InputError as error:
        warn(f"The covariates cannot be tested by themselves. {error}")
        return None
    tests = []
    for every, own in zip(found.repeats, assessment.repeats, strict=True):
        is_counted = np.isin(every.tested, own.tested)
        if is_counted.sum() > len(own.tested):  # given splits test a bag twice, and one of those tests is not counted
            is_counted = np.isin(every.tested + len(found.y) * every.folds, own.tested + len(found.y) * own.folds)
        tests.append(is_counted)
    return found.only(tests)


def _as_bags(dataset: Dataset) -> Dataset:
    """The same bags, each with its covariates as its only instance."""
    assert dataset.covariates is not None
    columns = {name: column for name, column in dataset.bag_table.items() if name not in ("empty", "cutoff")}
    return dataset.covariates.with_columns(**columns)


def _folds_of(assessment: Assessment, seed: int) -> Folds:
    bags, units = assessment.bags, assessment.units
    dataset = bags.as_dataset()
    folds = Folds(dataset, bags, dataset, bags, np.argsort(bags.ids, kind="stable"), units, [])
    return folds.in_folds(assessment.target, Protocol.folds, 1, seed)

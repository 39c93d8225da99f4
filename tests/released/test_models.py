"""A model saved by any release opens whole, and scores as it did then."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import milcli
from milcli.methods import METHODS
from milcli.model.kinds import SCORERS
from milcli.store.content import FORMAT_VERSION
from milcli.targets import TASKS
from tests.helpers import ROOT
from tests.released.make_models import bags_for, scores_by

MODELS = sorted(Path(__file__).parent.glob("format-*/*.joblib"))
CURRENT = [path for path in MODELS if path.parent.name == f"format-{FORMAT_VERSION}"]
every_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")


def known(path):
    return bags_for(path), json.loads(path.with_suffix(".json").read_text())


def test_every_method_task_and_kind_of_scorer_is_kept_in_the_current_format():
    models = [milcli.load_model(path).model_ for path in CURRENT]
    assert {model.method for model in models} == set(METHODS)
    assert {model.target.task for model in models} == set(TASKS)
    assert {scorer.kind for model in models for scorer in model.scorers} == {kind.kind for kind in SCORERS}


@every_model
def test_it_scores_as_it_did(path, mil):
    (bags, expected), model = known(path), milcli.load_model(path)
    for name, scores in scores_by(model, bags).items():
        assert scores == pytest.approx(np.array(expected[name]), rel=1e-8, abs=1e-9)
    facts = json.loads(mil("inspect", path, "--json").stdout)
    assert (facts["method"], f"format-{facts['format_version']}") == (model.name, path.parent.name)
    assert model.name in mil("inspect", path).stdout


@pytest.mark.parametrize(
    "path", [path for path in CURRENT if not re.search("baseline|raw", path.stem)], ids=lambda path: path.stem
)
def test_the_manuals_recipe_scores_it_without_milcli(path):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "model-format.md").read_text(), re.DOTALL)[1], recipe)
    (bags, expected), model = known(path), recipe["joblib"].load(path)
    bags = milcli.load_model(path).model_.preprocessor.transform(bags.as_dataset())
    covariates = [None] * len(bags) if bags.covariates is None else bags.covariates
    scores = np.array([recipe["score"](model, *each) for each in zip(bags, covariates, strict=True)]).squeeze()
    assert scores == pytest.approx(np.array(expected["bags"]), rel=1e-6, abs=1e-6)

"""A model saved by any release opens whole, and scores as it did then."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import milcli
from tests.helpers import ROOT

MODELS = sorted(Path(__file__).parent.glob("format-*/*.joblib"))
every_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")


def known(path):
    return milcli.read_bags(path.with_name("bags.csv")), json.loads(path.with_suffix(".json").read_text())


def test_every_method_is_kept():
    assert len({milcli.load_model(path).name for path in MODELS}) == 7


@every_model
def test_it_scores_as_it_did(path, mil):
    (bags, expected), model = known(path), milcli.load_model(path)
    assert model.decision_function(bags) == pytest.approx(np.array(expected["bags"]), rel=1e-8, abs=1e-9)
    assert np.hstack(model.instance_scores(bags)) == pytest.approx(expected["instances"], rel=1e-8, abs=1e-9)
    assert model.name in mil("inspect", path).stdout


@every_model
def test_the_manuals_recipe_scores_it_without_milcli(path):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "model-format.md").read_text(), re.DOTALL)[1], recipe)
    (bags, expected), model = known(path), recipe["joblib"].load(path)
    scores = np.array([recipe["score"](model, bag) for bag in bags]).squeeze()
    assert scores == pytest.approx(np.array(expected["bags"]), rel=1e-6, abs=1e-8)

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import milcli
from tests.helpers import toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")
KINDS = [milcli.SMILE, milcli.Linear, milcli.InstanceTrees, milcli.Auto]


def noise(bags, seed):
    return np.random.default_rng(seed).standard_normal((len(bags), 3))


@pytest.mark.parametrize("kind", KINDS)
def test_one_that_decides_the_label_is_found_and_saved(kind, tmp_path):
    bags, new = toy(60, gap=0.5), toy(60, seed=1, gap=0.5)
    known, fresh = (noise(each, 2) / 8 + np.outer(each.labels == "1", [1, 0, 0]) for each in (bags, new))
    kind().fit(list(bags), bags.labels, covariates=known).save(tmp_path / "model")
    model = milcli.load_model(tmp_path / "model")
    assert roc_auc_score(new.labels, model.decision_function(list(new), covariates=fresh)) > 0.98
    assert all(np.ptp(each) > 0 for each in model.instance_scores(list(new), covariates=fresh) if len(each) > 1)


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("seed", range(3))
def test_noise_changes_nothing(kind, seed):
    bags, new = toy(60, gap=2), toy(20, seed=1)
    beside = kind().fit(list(bags), bags.labels, covariates=noise(bags, seed))
    alone = kind().fit(list(bags), bags.labels).decision_function(list(new))
    assert beside.decision_function(list(new), covariates=noise(new, 9)) == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("kind", [milcli.Trees, milcli.InstanceTrees])
def test_a_forest_finds_what_only_a_covariate_and_a_feature_show_together(kind):
    random = np.random.default_rng(0)
    sides, covariates = random.choice([-1, 1], (2, 200, 1))
    bags, y = [side + random.standard_normal((3, 2)) / 4 for side in sides], (sides == covariates)[:, 0]
    model = kind().fit(bags[:150], y[:150], covariates=covariates[:150])
    assert (model.predict(bags[150:], covariates=covariates[150:]) == y[150:]).mean() > 0.9

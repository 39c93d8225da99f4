import numpy as np
import pytest
from scipy import sparse
from scipy.stats import rankdata

from milcli.data.arrays import dense, widened
from milcli.preprocessing.cleaning import Cleaning
from tests.helpers import bags_of


def cleaned(values, form=np.asarray):
    cleaning = Cleaning.learn(bags_of([form(values)]), (values.min(0), values.max(0)), impute=False, robust=True)
    return dense(cleaning.clean("", form(values)))


def ordinary(random):
    columns = [random.normal(size=500), random.lognormal(size=500), random.poisson(0.1, 500), random.random(500) < 0.01]
    return np.column_stack([*columns, np.where(random.random(500) < 0.2, 1000, 0) + random.normal(size=500)])


@pytest.mark.parametrize("seed", range(5))
def test_skewed_rare_and_two_peaked_features_are_left_alone(seed):
    values = ordinary(np.random.default_rng(seed))
    assert (cleaned(values) == values).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("wild", [[9999], [-999] * 5, [1e30, 9999, -500]])
def test_outliers_are_drawn_in_and_keep_their_order(wild, form):
    values = ordinary(np.random.default_rng(0))
    values[: len(wild), 0] = wild
    result = cleaned(values, form)
    assert (result[len(wild) :] == values[len(wild) :]).all()
    assert np.abs(values[len(wild) :, 0]).max() < np.abs(result[: len(wild), 0]).min()
    assert np.abs(result[:, 0]).max() < 21
    assert (rankdata(result[:, 0]) == rankdata(values[:, 0])).all()


def test_every_half_precision_number_widens_as_in_numpy():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for values in (halves[np.isfinite(halves)][None], halves[None]):
        np.testing.assert_array_equal(widened(values), values.astype(np.float32))

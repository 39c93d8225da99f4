import numpy as np
import pytest

import milcli
from milcli.io import bags_of

RANDOM = np.random.default_rng(0)
UNITS = 10.0 ** RANDOM.integers(-3, 4, 12)
BAGS, OTHERS = ([UNITS * RANDOM.standard_normal((RANDOM.integers(1, 9), 12)) for _ in range(200)] for _ in range(2))


@pytest.fixture(scope="module")
def known():
    return milcli.SetKernel(calibrate=False).fit(BAGS, np.arange(200) % 2).model_.known_bags


@pytest.mark.parametrize(
    "export",
    [np.copy, np.float32, np.flipud, np.vectorize(lambda value: float(f"{value:.4g}"))],
    ids=["same", "single precision", "rows reversed", "four digits"],
)
def test_a_bag_is_recognised_under_any_id_after_another_export(known, export):
    numbers = known.recognise(bags_of([export(bag) for bag in reversed(BAGS)]))
    assert numbers[::-1].tolist() == known.recognise(bags_of(BAGS)).tolist()
    assert sorted(numbers) == list(range(200))


def test_the_same_id_does_not_make_the_same_bag(known):
    assert (known.recognise(bags_of(OTHERS)) == -1).all()

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import milcli
from milcli.data.sketch import Sketcher, first_matches
from tests.helpers import bags_of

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
    numbers = known.copies(bags_of([export(bag) for bag in reversed(BAGS)]))
    assert numbers[::-1].tolist() == known.copies(bags_of(BAGS)).tolist()
    assert sorted(numbers) == list(range(200))


def test_the_same_id_does_not_make_the_same_bag(known):
    assert (known.copies(bags_of(OTHERS)) == -1).all()


@pytest.mark.parametrize("width", [1, 3, 12])
def test_the_search_for_copies_finds_what_comparing_all_pairs_finds(width):
    values = RANDOM.standard_normal((600, width)).round(1 + (width == 1))
    values[300:] = values[RANDOM.integers(300, size=300)] + RANDOM.normal(0, 0.003, (300, width))
    sketches, radii = Sketcher.learn(values)(bags_of(list(values[:, None]))), RANDOM.uniform(0.001, 0.005, 600)
    near = cdist(sketches, sketches[:450]) <= radii[:450]
    assert (
        first_matches(sketches, sketches[:450], radii[:450]).tolist()
        == np.where(near.any(1), near.argmax(1), -1).tolist()
    )

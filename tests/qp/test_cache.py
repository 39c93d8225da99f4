import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcli.errors import InputError
from milcli.qp import cache as cache_module
from milcli.qp.cache import RowCache

MATRIX = np.arange(400.0).reshape(20, 20)


@given(st.integers(0, 25), st.lists(st.lists(st.integers(0, 19), min_size=1, max_size=12), max_size=12))
def test_any_capacity_gives_the_true_values(capacity, requests):
    cache = RowCache(lambda rows: MATRIX[rows], 20, capacity * 80)
    for rows in map(np.array, requests):
        assert (cache.rows(rows) == MATRIX[rows]).all()
        assert (cache.block(rows) == MATRIX[np.ix_(rows, rows)]).all()
        assert cache.combine(rows, 1.0 * rows[:, None])[:, 0] == pytest.approx(rows @ MATRIX[rows])


def test_the_row_used_longest_ago_makes_way():
    computed = []
    cache = RowCache(lambda rows: computed.extend(rows.tolist()) or MATRIX[rows], 20, 2 * 80)
    for row in (1, 2, 1, 3, 1, 2):
        cache.rows(np.array([row]))
    assert computed == [1, 2, 3, 2]


@pytest.mark.parametrize("fits", [False, True])
def test_a_matrix_that_fits_is_filled_from_about_half_of_its_values(monkeypatch, fits):
    monkeypatch.setattr(cache_module, "TILE", 3)
    symmetric, computed = MATRIX + MATRIX.T, []

    def compute(rows, columns=slice(None)):
        computed.append(symmetric[rows, columns].size)
        return symmetric[rows, columns]

    cache = RowCache(compute, 20, 1600 if fits else 1599).fill(compute)
    assert (cache.rows(np.arange(20)) == symmetric).all()
    assert sum(computed) == (229 if fits else 400)


def test_a_kernel_that_overflows_is_refused():
    cache = RowCache(lambda rows: np.full((len(rows), 20), np.inf), 20, 1e9)
    with pytest.raises(InputError, match="overflow"):
        cache.rows(np.array([0]))

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from milcli.errors import MilWarning
from milcli.preprocessing.encoders import cache

pytestmark = pytest.mark.filterwarnings("error")


def computed(numbers, size=1000):
    """Checks the results, and gives those that were not in the cache."""
    new = []

    def compute(some):
        new.extend(int(each[7:]) for each in some)
        return [np.full(size, int(each[7:])) for each in some]

    results = cache.cached("", [f"secret {number}" for number in numbers], compute, 1, "")
    assert np.array_equal(results, [np.full(size, number) for number in numbers])
    return new


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cache" / "results.sqlite"


def test_it_keeps_what_was_used_last_within_its_size_and_is_private(file, monkeypatch):
    monkeypatch.setenv("MIL_CACHE_SIZE", "1M")
    file.parent.mkdir(0o755)
    for number in range(1, 20):
        computed([0, number], 25_000)
    assert computed([0, 19, 1], 25_000) == [1]
    assert list(file.parent.iterdir()) == [file] and file.stat().st_mode & 0o077 == 0
    assert 500_000 < file.stat().st_size < 1_100_000 and b"secret" not in file.read_bytes()


@pytest.mark.parametrize("change", ["value = substr(value, 1, 40)", "value = zeroblob(4000)", "value = 7"])
def test_a_value_that_has_changed_is_computed_again(file, change):
    computed([1, 2])
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"UPDATE results SET {change} WHERE rowid = 2")
    assert (computed([1, 2]), computed([1, 2])) == ([2], [])


@pytest.mark.parametrize("damage", [lambda data: data[:5000], lambda data: b"x" * len(data)])
def test_a_damaged_file_is_replaced(file, damage):
    computed(range(9))
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(MilWarning, match="computed again"):
        assert computed([1]) == [1]
    computed([1])
    assert computed([1]) == []


def test_a_full_disk_or_a_folder_that_cannot_be_made_only_costs_time(file, monkeypatch):
    monkeypatch.setattr(cache, "_TABLE", f"PRAGMA max_page_count = 12; {cache._TABLE}")
    with pytest.warns(MilWarning, match="full"):
        assert len(computed(range(30))) == 30
    assert computed([0]) == []
    monkeypatch.setenv("MIL_CACHE", str(file / "below-a-file"))
    with pytest.warns(MilWarning, match="cannot be used"):
        assert computed([0]) == [0]

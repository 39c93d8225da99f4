import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import sparse

from milcli.data.arrays import dense
from milcli.data.dataset import Column
from milcli.data.instances import InFiles
from milcli.errors import InputError, MilWarning
from milcli.preprocessing.encoders import ENCODERS, Encoded, Encoder
from milcli.preprocessing.preprocessor import Preprocessor
from tests.helpers import dataset_from

pytestmark = pytest.mark.filterwarnings("error")

DAYS = np.array(["2024-01-01", "2024-01-04", "2024-02-01"], "M8[us]")


def dataset(offsets=(0, 2, 3), kind="category", **features):
    """Lists of text are columns of this kind."""
    columns, numbers = {}, []
    for name, cells in features.items():
        cells = np.asarray(cells)
        if cells.dtype.kind in "UM":
            distinct, codes = np.unique(cells, return_inverse=True)
            is_text = cells.dtype.kind == "U"
            columns[name] = Column(
                name, kind if is_text else "date", distinct.astype(object) if is_text else distinct, codes
            )
        else:
            numbers.append(cells)
    matrix = np.array(numbers, float).reshape(-1, offsets[-1]).T
    return dataset_from(matrix, offsets, columns, features)


MIXED = dataset(pay=["cash", "card", "Cash"], amount=[1, 2, 3], day=DAYS)
ENCODED = [[0, 1, 1, 3], [1, 0, 2, 0], [0, 1, 3, 0]]


def rows(bags):
    return dense(bags.instances.matrix()).tolist()


def test_columns_keep_their_order_through_a_saved_state():
    data = dataset(pay=["cash", "card", "cash"], amount=[1, 2, 3], day=DAYS)
    fitted = Preprocessor.fit(data)
    for each in (fitted, Preprocessor.from_state(fitted.state())):
        bags = each.transform(dataset(Day=DAYS, extra=[0, 0, 0], amount=[1, 2, 3], pay=["cash", "card", "CASH"]))
        assert (bags.features, rows(bags)) == (("pay=card", "pay=cash", "amount", "day"), ENCODED)


def test_a_fold_learns_only_its_own_categories():
    fitted = Preprocessor.fit(MIXED.take(np.array([1])).without({"day": ""}))
    with pytest.warns(MilWarning, match="new to the model.*'card' in 'pay'"):
        assert rows(fitted.transform(MIXED)) == [[1, 1], [0, 2], [1, 3]]


def test_numbers_in_files_stay_there():
    data = replace(MIXED, instances=InFiles([MIXED.instances], 1))
    bags = Preprocessor.fit(data).transform(data)
    assert bags.instances.nbytes == 0
    assert rows(pickle.loads(pickle.dumps(bags.bare()))) == rows(Preprocessor.fit(MIXED).transform(MIXED))


def test_bags_remember_their_dataset_until_their_values_change():
    bags = Preprocessor.fit(MIXED).transform(MIXED)
    assert bags[[1]].as_dataset().cells(np.array([0]))["pay"].tolist() == ["Cash"]
    assert bags.holding(bags.instances.matrix() + 1).as_dataset().features == bags.features


@pytest.mark.parametrize(
    "change",
    [
        {"features": []},
        {"features": ["a", "a"]},
        {"encoders": {"pay": {"kind": "x", "state": {}}}},
        {"means": np.ones(9)},
    ],
)
def test_a_bad_state_is_refused(change):
    with pytest.raises(ValueError, match="not valid"):
        Preprocessor.from_state(Preprocessor.fit(MIXED).state() | change)


def test_a_column_must_keep_its_kind():
    with pytest.raises(InputError, match="'amount' holds text, but the model was trained on numbers"):
        Preprocessor.fit(MIXED).transform(dataset(pay=["cash"] * 3, amount=["a"] * 3, day=DAYS))


@dataclass(frozen=True)
class Letters(Encoder):
    """Each letter of a word is an instance, and the bag's count of letters is a covariate."""

    kind = "letters"
    columns = ("a", "b")
    covariate_columns = ("length",)

    @classmethod
    def fit(cls, column, dataset, options):
        return cls()

    def transform(self, column, dataset):
        letters = np.array(list("".join(column.cells())), object)
        lengths = np.array(list(map(len, column.cells())))
        matrix = sparse.csr_array((letters[:, None] == np.array(self.columns)).astype(float))
        counts = np.add.reduceat(lengths, dataset.offsets[:-1])[:, None]
        return Encoded(matrix, np.arange(len(column)).repeat(lengths), counts, letters)

    def state(self):
        return {}

    @classmethod
    def from_state(cls, state):
        return cls()


@pytest.fixture
def words(monkeypatch):
    monkeypatch.setitem(ENCODERS, "letters", Letters)
    return dataset(kind="letters", x=[5, 6, 7], word=["ab", "b", "ba"])


def test_one_row_can_give_many_instances(words):
    bags = Preprocessor.fit(words).transform(words)
    assert rows(bags) == [[5, 1, 0], [5, 0, 1], [6, 0, 1], [7, 0, 1], [7, 1, 0]]
    assert (bags.sizes.tolist(), "".join(bags.instance_table["instance"])) == ([3, 2], "abbba")
    assert (bags.encoding.covariates.columns, bags.covariates.tolist()) == (("word=length",), [[3], [2]])
    assert bags.dataset_rows(np.arange(5), words).tolist() == [0, 0, 1, 2, 2]


def test_covariates_are_encoded_and_their_gaps_filled():
    data = replace(MIXED, covariates=dataset((0, 1, 2), age=[50, np.nan], sex=["F", "M"]))
    fitted = Preprocessor.from_state(Preprocessor.fit(data).state())
    assert fitted.transform(data).covariates.tolist() == [[50, 1, 0], [50, 0, 1]]
    with pytest.raises(InputError, match="needs the covariates 'age', 'sex'"):
        fitted.transform(MIXED)


def test_a_bag_with_no_row_gets_the_mean_instance(words):
    data = words.with_columns(empty=np.array([False, True]))
    bags = Preprocessor.fit(data).transform(data)
    np.testing.assert_allclose(dense(bags[1]), [[16 / 3, 1 / 3, 2 / 3]])
    assert (dense(bags[0]).tolist(), bags.covariates.tolist()) == ([[5, 1, 0], [5, 0, 1], [6, 0, 1]], [[3], [0]])

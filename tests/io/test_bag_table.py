"""Covariates, cutoffs, follow-up, and the other columns that describe a whole bag."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from milcli.errors import InputError
from milcli.io import dataset_of, read_dataset
from milcli.preprocessing.preprocessor import Preprocessor

pytestmark = pytest.mark.filterwarnings("error")

VISITS = "bag,date,x\na,2024-01-01,1\nb,2024-01-05,2\na,2024-01-10,3\na,2024-01-11,4\nc,2024-03-01,5\n"
PEOPLE = "bag,label,age,sex,seen,cutoff\na,1,50,F,2024-01-09,2024-01-10\nb,0,60,M,2024-01-01,2024-01-06\n"
LATE = "c,0,70,F,2024-01-01,2024-02-01\n"  # whose only visit is after the cutoff
EARLY = LATE.replace("02-01", "03-02")
FOLLOW_UP = {"task": "survival", "time_column": "months", "event_column": "status"}


@pytest.fixture
def cohort(write, reading):
    def cohort(table, data=VISITS, **options):
        return read_dataset([write("data", data)], reading(labels=write("table", table), **options))

    return cohort


def test_other_columns_are_kept_and_never_learned_from(cohort):
    dataset = cohort(PEOPLE + EARLY)
    assert (dataset.covariates, list(dataset.others), dataset.cutoffs.dtype.kind) == (None, ["age", "sex", "seen"], "M")


def test_later_rows_are_left_out_and_dates_count_from_the_cutoff(cohort):
    dataset = cohort(PEOPLE + EARLY, covariates="age,sex,seen")
    bags = Preprocessor.fit(dataset, plain=True).transform(dataset)
    assert (dataset.late_rows, bags.instances.matrix().tolist()) == (1, [[9, 1], [0, 3], [1, 2], [1, 5]])
    assert bags.encoding.covariates.columns == ("age", "sex=F", "sex=M", "seen")
    assert (bags.covariates[:2].tolist(), bags.instance_table["line"].tolist()) == (
        [[50, 1, 0, 1], [60, 0, 1, 5]],
        [2, 4, 3, 6],
    )


def test_a_bag_with_no_row_left_gets_the_mean_instance(cohort):
    assert cohort(PEOPLE + LATE).marked("empty").tolist() == [False, False, True]
    dataset = cohort(PEOPLE + LATE, covariates="age")
    fitted = Preprocessor.fit(dataset, plain=True)
    assert np.isnan(dataset.cells(np.array([3]))["x"]).all()
    np.testing.assert_allclose(fitted.transform(dataset)[2], [[10 / 3, 2]])
    alone = cohort(PEOPLE + LATE, "bag,date,x\nc,2024-03-01,5\n", like=dataset, use_labels="ignored")
    np.testing.assert_allclose(fitted.transform(alone)[0], [[10 / 3, 2]])


def test_a_model_takes_the_same_table_without_labels(cohort):
    dataset = cohort(PEOPLE + EARLY, covariates="age,sex")
    fitted = Preprocessor.fit(dataset, plain=True)
    table = "Sex,bag,cutoff,AGE\nF,a,2024-01-10,50\nM,b,2024-01-06,60\nF,c,2024-03-02,70\n"
    later = {"like": dataset, "use_labels": "ignored", "impute": False}
    bags, again = fitted.transform(dataset), fitted.transform(cohort(table, **later))
    assert (again.covariates.tolist(), again[0].tolist()) == (bags.covariates.tolist(), bags[0].tolist())
    for lacking, message in (
        (table.replace("AGE", "years"), "needs the covariates 'age'"),
        (table.replace("cutoff", "end"), "needs each bag's cutoff"),
        (table.replace(",60", ","), "the value of 'age' is missing.*--impute"),
    ):
        with pytest.raises(InputError, match=message):
            fitted.transform(cohort(lacking, **later))


def test_the_data_may_hold_its_own_cutoffs_and_follow_up(read):
    content = "bag,time,event,cutoff,date\na,5.5,Dead,03/02/2024,25/01/2024\na,,,,25/02/2024\n"
    content += "b,7,Alive,01/02/2024,31/01/2024\n"
    bags = read(content, task="survival")
    assert (bags.features, bags.instances.matrix().tolist(), bags.labels) == (("date",), [[9], [1]], None)
    assert (bags.bag_table["time"].tolist(), list(bags.bag_table["event"])) == ([5.5, 7], [1, 0])


def test_time_and_cutoff_are_features_where_they_have_no_role(read, cohort):
    assert read("bag,label,time,event,cutoff\na,1,1,0,0.5\na,1,2,1,0.7\n").features == ("time", "event", "cutoff")
    dataset = cohort("bag,months,status\na,3,1\n", "bag,time\na,1\na,2\n", **FOLLOW_UP)
    assert (dataset.features, dataset.schema.name_of("time")) == (("time",), "months")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PEOPLE + EARLY, {"covariates": "label"}, "names 'label', which is the outcome"),
        (PEOPLE + EARLY, {"covariates": "weight"}, "--covariates 'weight' matches no column"),
        (PEOPLE + EARLY.replace("70", "old"), {"covariates": "age"}, "line 4: column 'age' holds 'old'"),
        (PEOPLE + EARLY.replace("70", ""), {"covariates": "age"}, "the value of 'age' is missing"),
        (PEOPLE + EARLY + EARLY.replace("70", "71"), {"covariates": "age"}, "line 5: bag 'c' has two 'age' values"),
        (PEOPLE + EARLY.replace("2024-03-02", ""), {}, "line 4: bag 'c' has no cutoff"),
        (PEOPLE + EARLY.replace("2024-03-02", "soon"), {}, "line 4: column 'cutoff' holds 'soon'"),
        ((PEOPLE + EARLY).replace("2024", "2023"), {}, "every row has a date after"),
        ("bag,months,status\na,1,1\nb,,0\nc,1,1", FOLLOW_UP, "line 3: bag 'b' has no time"),
        ("bag,months,status\na,1,1\nb,>9,0\nc,1,1", FOLLOW_UP, "line 3: column 'months' holds '>9'"),
        ("bag,months,status\na,1,1\nb,2,0\nc,1,1", {"task": "survival"}, "Name it with --time-column"),
    ],
)
def test_bad_tables(cohort, table, options, message):
    with pytest.raises(InputError, match=message):
        cohort(table, impute=False, **options)


def test_merged_bags_share_their_covariates(cohort):
    table = "bag,patient,label,age\na,p,1,50\nb,q,0,60\nc,p,1,50\n"
    assert cohort(table, covariates="age", merge_groups=True).covariates.instances.matrix().tolist() == [[50], [60]]
    with pytest.raises(InputError, match=r"two 'age' values.*needs one for each group"):
        cohort(table.replace("c,p,1,50", "c,p,1,51"), covariates="age", merge_groups=True)


def test_an_untested_label_is_unknown_for_its_bag(cohort, read):
    dataset = cohort("bag,g1,g2\na,1,0\nb,0,\nc,NA,1\n", task="multi-label")
    for bags in (dataset, read("bag,label,x\na,g1,1\nb,?g2,1\nc,g2;?g1,1\n", task="multi-label")):
        assert list(map(str, bags.bag_table["label"])) == ["g1", "?g2", "g2;?g1"]


def test_covariates_from_python():
    matrices, frame = [np.ones((2, 1)), np.ones((1, 1))], pd.DataFrame({"age": [50.5, 60], "sex": ["F", "M"]})
    fitted = Preprocessor.fit(dataset_of(matrices, covariates=frame))
    for given in (frame[["sex", "age"]], frame.to_numpy()):
        bags = fitted.transform(dataset_of(matrices, fitted.schema, given))
        assert bags.covariates.tolist() == [[50.5, 1, 0], [60, 0, 1]]
    with pytest.raises(InputError, match="one row for each of the 2 bags"):
        dataset_of(matrices, covariates=np.ones((3, 2)))


def test_entries_that_a_sparse_matrix_has_twice_are_summed():
    matrix = sparse.csr_array(([1.0, 1.0, 1.0], [0, 1, 0], [0, 3]), shape=(1, 2))
    assert dataset_of([matrix]).instances.matrix().data.tolist() == [2, 1]
    assert matrix.data.tolist() == [1, 1, 1]


def test_nafld(shared_data, load):
    labs, people = (shared_data / "raw" / f"nafld_{name}" for name in ("labs.csv.gz", "people.csv"))
    bags = load(labs, labels=str(people), task="survival", covariates="age,sex,bmi")
    rows = pd.read_csv(labs).merge(pd.read_csv(people))
    assert (len(bags.instances), bags.covariates.shape) == ((rows.date <= rows.cutoff).sum(), (2000, 5))
    assert (bags.bag_table["event"].sum(), bags.instances.matrix()[:, 0].min()) == (500, 0)

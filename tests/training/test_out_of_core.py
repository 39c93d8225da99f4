"""Data that is larger than --memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import milcli
from benchmarks.planted import planted
from milcli.io import Reading
from milcli.methods import make_methods, passes
from milcli.training import training_set
from milcli.training.train import train
from tests.helpers import toy
from tests.io.encoded import read_bags

NEW = planted(60_000, seed=1, bag_size=3000, distance=7)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """60 files of 3,000 instances: 22 MiB as they are, and 88 MiB in double precision."""
    folder = tmp_path_factory.mktemp("cohort")
    (folder / "bags").mkdir()
    bags = planted(180_000, bag_size=3000, distance=7)
    for name, bag in zip(bags.ids, bags, strict=True):
        np.save(folder / "bags" / f"{name}.npy", bag.astype(np.float16))
    (folder / "labels.csv").write_text("bag,label\n" + "".join(map("{},{}\n".format, bags.ids, bags.labels)))
    return read_bags([str(folder / "bags")], Reading(labels=[str(folder / "labels.csv")], memory=2**20, details=False))


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(training_set, "SMALLEST_SAMPLE", 1 << 18)
    monkeypatch.setattr(training_set, "GLANCE", 1 << 18)
    monkeypatch.setattr(passes, "LARGE_DATA", 1 << 22)
    monkeypatch.setattr(passes, "JOB", 1 << 21)


def trained(name, bags, **options):
    return train(make_methods([name], {"memory": "24M", "calibrate": False, **options})[0], bags)


@pytest.mark.parametrize(
    "name", ["smile", "mkmi-svm", "mi-svm-bag", "set-kernel", "embedding", "trees", "attention", "linear"]
)
def test_it_learns_rare_witnesses_without_holding_the_data(name, cohort):
    trained(name, toy(10))  # so that imports are not counted
    tracemalloc.start()
    model = trained(name, cohort)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70 * 2**20
    assert roc_auc_score(NEW.labels, model.score(NEW).reported) > 0.9


def test_bags_in_files_travel_as_references(cohort):
    assert len(pickle.dumps(cohort.take(np.arange(0, 60, 2)))) < 50_000


def test_workers_share_out_the_passes_and_change_nothing(cohort):
    alone, shared = (trained("embedding", cohort, jobs=jobs).score(NEW).reported for jobs in (1, 2))
    assert shared.tolist() == alone.tolist()


def test_the_exact_path_says_what_it_would_need(cohort):
    with pytest.raises(milcli.InputError, match=r"--path exact needs --memory \d+M"):
        trained("smile", cohort, path="exact")

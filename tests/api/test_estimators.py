"""The contract that every estimator keeps."""

import pickle
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import milcli
from milcli.api.estimators import ESTIMATORS
from milcli.data.encoding import Encoding, Feature
from milcli.methods import METHODS
from tests.helpers import PRELUDE, TEST, TRAIN, changed, scores_of, toy

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

MACHINES = [milcli.SMILE, milcli.MKMISVM, milcli.MISVMBag, milcli.MISVMInstance, milcli.SetKernel, milcli.Embedding]
every_kind = pytest.mark.parametrize("kind", MACHINES)
both_paths = pytest.mark.parametrize("path", ["exact", "low-rank"])


def with_names(bags, *names):
    return replace(bags, encoding=Encoding(tuple(Feature(name, "number", ()) for name in names)), origin=None)


def test_every_method_has_an_estimator():
    assert set(ESTIMATORS) == set(METHODS)
    assert all(getattr(milcli, kind.__name__) is kind for kind in ESTIMATORS.values())


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {"path": path}) for kind in MACHINES for path in ("exact", "low-rank")]
    + [(milcli.Trees, {}), (milcli.Attention, {}), (milcli.Auto, {})],
)
def test_it_learns_points_at_the_witness_and_is_saved_exactly(kind, options, tmp_path):
    bags, new = toy(60, gap=4), toy(100, seed=1, gap=4)
    fitted = kind(**options).fit(list(bags), bags.labels.astype(int))
    scores, instances = fitted.decision_function(new), fitted.instance_scores(new)
    assert options.items() <= fitted.model_.record.params.items()
    assert fitted.score(new, new.labels) >= 0.85
    assert ((scores > 0) == (fitted.predict(new) == 1)).all()
    assert fitted.predict_proba(new)[:, 1] == pytest.approx(1 / (1 + np.exp(-scores - fitted.model_.threshold)))
    assert [each.max() for each in instances] == pytest.approx(scores)
    assert roc_auc_score(new.instance_labels, np.concatenate(instances)) > 0.95
    fitted.save(tmp_path / "model")
    for copy in (milcli.load_model(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert type(copy) is kind and copy.get_params() == fitted.get_params()
        assert (copy.decision_function(new) == scores).all()
        assert copy.predict(new).tolist() == fitted.predict(new).tolist()


@every_kind
def test_it_learns_several_classes(kind):
    fitted, new = kind().fit(toy(45, 3, gap=4)), toy(60, 3, seed=1, gap=4)
    probabilities = fitted.predict_proba(new)
    assert fitted.score(new, new.labels) >= 0.85
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (fitted.classes_[probabilities.argmax(axis=1)] == fitted.predict(new)).all()


@both_paths
@pytest.mark.parametrize(("prune", "least"), [(False, 0.85), (True, 0.5)])
def test_the_joint_machine_learns(path, prune, least):
    new = toy(60, 3, seed=1, gap=4)
    fitted = milcli.SMILE(multiclass="joint", path=path, prune=prune).fit(toy(45, 3, gap=4))
    assert fitted.score(new, new.labels) > least


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@every_kind
def test_it_learns_with_other_kernels(kind, kernel):
    new = toy(100, seed=1, gap=5)
    fitted = kind(kernel=kernel, scale="standard", calibrate=False).fit(toy(40, gap=5))
    assert roc_auc_score(new.labels, fitted.decision_function(new)) > 0.85


@every_kind
def test_order_sparsity_and_instance_labels_change_nothing(kind):
    bags, random = toy(24, gap=2), np.random.default_rng(0)
    values = bags.instances.matrix()
    values[values < 0.3] = 0
    values[:, 0] += random.random(len(values))
    expected = kind().fit(bags).decision_function(bags)
    order = random.permutation(24)
    shuffled = kind().fit([random.permutation(bags[bag])[:, ::-1] for bag in order], bags.labels[order])
    assert shuffled.decision_function([bag[:, ::-1] for bag in bags]) == pytest.approx(expected, abs=0.02)
    thin = [sparse.csr_array(bag) for bag in bags]
    fitted = kind().fit(thin, bags.labels)
    for new in (thin, bags):
        assert fitted.decision_function(new) == pytest.approx(expected, abs=0.02)


@every_kind
@both_paths
def test_duplicates_constant_features_and_single_instances_just_work(kind, path):
    bags = toy(20, gap=6)
    matrices = [np.column_stack([bag, np.full(len(bag), 7.0)]) for bag in bags]
    matrices = [
        np.vstack([bag, bag]) if number % 3 else bag[[bag[:, 1].argmax()]] for number, bag in enumerate(matrices)
    ]
    assert kind(path=path).fit(matrices * 2, [*bags.labels] * 2).score(matrices, bags.labels) >= 0.8


@every_kind
def test_balanced_weights_find_a_rare_class(kind):
    bags, new = toy(180, gap=1.8), toy(300, seed=1, gap=1.8)
    rare = bags.take(np.flatnonzero((bags.labels == "0") | (np.arange(180) < 20)))
    plain, balanced = (kind(class_weight=each).fit(rare).predict(new) for each in ("none", "balanced"))
    assert (balanced[new.labels == "1"] == "1").mean() > (plain[new.labels == "1"] == "1").mean() + 0.1
    assert (balanced == new.labels).mean() > 0.58


@every_kind
def test_balanced_weights_reach_the_costs_too(kind):
    bags = toy(120, gap=1.8)
    rare = bags.take(np.flatnonzero((bags.labels == "0") | (np.arange(120) < 14)))
    plain, balanced = (kind(class_weight=each, C=0.3, calibrate=False).fit(rare) for each in ("none", "balanced"))
    assert balanced.decision_function(bags).mean() > plain.decision_function(bags).mean() + 0.05


@pytest.mark.parametrize("kind", [milcli.SMILE, milcli.SetKernel])
def test_it_keeps_to_its_memory_budget_and_still_learns(kind):
    bags, new = toy(3000, gap=4), toy(200, seed=1, gap=4)
    kind().fit(toy(10))  # so that imports are not counted
    tracemalloc.start()
    fitted = kind(memory="6M", calibrate=False).fit(bags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitted.score(new, new.labels) > 0.93
    assert peak < 40 * 2**20  # the kernel matrix would take 420 MiB


@pytest.mark.parametrize("kind", [milcli.SMILE, milcli.Embedding])
def test_the_command_gives_the_same_numbers(kind, mil):
    mil("train", TRAIN, "-o", "model", "--method", kind.name)
    train, test = milcli.read_bags(TRAIN), milcli.read_bags(TEST)
    ours = kind().fit(list(train), train.labels.astype(int)).decision_function(list(test))
    assert list(scores_of(mil("predict", TEST, "-m", "model").stdout).values()) == pytest.approx(ours, rel=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_features_are_matched_as_the_command_matches_them(form):
    bags = with_names(toy(), "a", "b", "log p", "d")
    fitted = milcli.SetKernel().fit(bags)
    expected = fitted.decision_function(bags)
    respelled = with_names(changed(bags, lambda values: form(values[:, [3, 2, 0, 1, 0]])), "D", "LogP", "x", "b", "a")
    assert fitted.decision_function(respelled) == pytest.approx(expected)
    assert fitted.decision_function([*map(form, bags)]) == pytest.approx(expected)
    foreign = with_names(changed(bags, form), "w", "x", "y", "z")
    with pytest.raises(milcli.InputError, match="missing 4 features"):
        fitted.predict(foreign)
    with pytest.warns(milcli.MilWarning, match="matched by position"):
        assert milcli.SetKernel().fit(toy()).decision_function(foreign) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("bags", "y", "message"),
    [
        ([], [], "no bags"),
        ([[[1, 2]], [[1]]], [0, 1], "Bag 1 has 1 features"),
        ([[[1]], np.zeros((0, 1))], [0, 1], "Bag 1 has the shape"),
        ([[[1]], [["a"]]], [0, 1], "not a matrix of numbers"),
        ([[[1]], [[np.inf]]], [0, 1], "infinite"),
        ([[[1]], [[np.nan]]], [0, 1], "no value at all"),
        ([[[1]], [[2]]], [0], "one value for each"),
        ([[[1]], [[2]]], [0, np.nan], "missing values"),
        ([[[1]], [[2]]], None, "no labels"),
        ([[[1]], [[1]]], [0, 1], "constant"),
    ],
)
def test_bad_arguments_are_named(bags, y, message):
    with pytest.raises(milcli.InputError, match=message):
        milcli.SMILE().fit(bags, y)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_extreme_units_need_scaling_and_then_change_nothing(unit):
    bags = toy()
    extreme = changed(bags, lambda values: values * unit)
    with pytest.raises(milcli.InputError, match="--scale range"):
        milcli.SMILE(scale="none").fit(extreme)
    expected = milcli.SMILE().fit(bags).decision_function(bags)
    assert milcli.SMILE().fit(extreme).decision_function(extreme) == pytest.approx(expected, abs=0.02)


def test_reading_needs_no_scikit_learn():
    code = PRELUDE + "import milcli; milcli.read_bags(sys.argv[1]); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, TRAIN], text=True) == "False\n"


def test_ctrl_c_still_works_after_fits_in_two_threads():
    code = PRELUDE + (
        "import milcli, os, signal, time\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from tests.helpers import toy\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with ThreadPoolExecutor(2) as threads:\n"
        "    list(threads.map(milcli.SetKernel(solver='osqp').fit, [toy(30), toy(40)] * 2))\n"
        "os.kill(os.getpid(), signal.SIGINT); time.sleep(20)"
    )
    assert "KeyboardInterrupt" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


@pytest.mark.filterwarnings("error::UserWarning:joblib")
def test_workers_leave_the_callers_signals_alone_and_start_from_any_thread():
    def state():
        return signal.getsignal(signal.SIGINT), signal.pthread_sigmask(signal.SIG_BLOCK, [])

    def scores():
        return milcli.SMILE(jobs=2).fit(toy(18, 3)).decision_function(toy(6, 3)).tolist()

    before = state()
    with ThreadPoolExecutor() as threads:
        assert scores() == threads.submit(scores).result()
    assert state() == before

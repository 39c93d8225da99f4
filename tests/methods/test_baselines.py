"""The papers' baselines, on small planted data."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pytest
from scipy import sparse, special

import milcli
from milcli import APR, DD, DDSVM, EMDD, MINN, InputError
from milcli.data.arrays import offsets_of
from milcli.methods import make_methods
from milcli.methods.baselines import apr, baseline, density, mi_nn
from milcli.methods.baselines.baseline import LabelledBags
from milcli.model.instance_network import Pooling
from milcli.training.training_set import TrainingSet
from tests.helpers import bags_of

pytestmark = pytest.mark.filterwarnings("ignore::milcli.MilWarning")

WIDTH = 5
each_method = pytest.mark.parametrize("kind", [APR, DD, EMDD, DDSVM, MINN], ids=lambda kind: kind.name)


def planted(seed, count=40, classes=2):
    """A bag of class c > 0 has one witness, its first instance, which stands out in two columns of its own."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    bags = [random.normal(size=(random.integers(2, 7), WIDTH)) for _ in labels]
    for bag, label in zip(bags, labels, strict=True):
        if label:
            bag[0, 2 * label - 2 : 2 * label] = random.normal(3.5, 0.3, 2)
    return bags, labels


def quick(kind, **options):
    few_starts = {} if kind is MINN else {"starts": 3}
    return kind(**{"calibrate": False} | few_starts | options)


@cache
def fitted(kind):
    return quick(kind).fit(*planted(0))


def labelled(seed, count=8):
    bags, labels = planted(seed, count)
    weights = np.random.default_rng(seed).uniform(0.5, 2, count)
    return LabelledBags(np.concatenate(bags), offsets_of([len(bag) for bag in bags]), labels == 1, weights)


def assert_gradient(loss, at):
    steps = 1e-6 * np.eye(len(at))
    differences = [(loss(at + step)[0] - loss(at - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(loss(at)[1], differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("scale", [0.3, 1.0, 30.0], ids=["near", "middling", "far"])
@pytest.mark.parametrize("one_a_bag", [False, True])
def test_the_gradient_of_diverse_density(scale, one_a_bag):
    bags = labelled(1)
    bags = bags.reduced_to(bags.offsets[:-1]) if one_a_bag else bags
    concept = np.random.default_rng(2).normal(size=2 * WIDTH) * np.repeat([1, scale], WIDTH)
    assert_gradient(density.Likelihood(bags).loss, concept)


def test_the_loss_is_the_noisy_or_likelihood():
    bags = labelled(1)
    point, scales = np.random.default_rng(2).uniform(0.2, 0.6, (2, WIDTH))
    chances = np.exp(-((scales * (bags.values - point)) ** 2).sum(axis=1) - density.NEAREST)
    none = np.multiply.reduceat(1 - chances, bags.offsets[:-1])
    expected = -np.average(np.log(np.where(bags.positive, 1 - none, none)), weights=bags.weights)
    assert density.Likelihood(bags).loss(np.concatenate([point, scales]))[0] == pytest.approx(expected)


def test_the_gradient_of_the_network():
    random = np.random.default_rng(3)
    weights = mi_nn.first_weights(WIDTH, random)
    assert_gradient(partial(mi_nn.penalised_loss, labelled(1), 2.0), weights + random.normal(0, 0.1, len(weights)))


def test_no_other_instance_of_a_bag_gives_a_smaller_rectangle():
    bags = labelled(4, 12)
    rows = np.sort(apr.grow(bags, 0, 1.0))
    assert (np.searchsorted(bags.offsets, rows, side="right") == np.arange(1, 13)).all()
    size = np.ptp(bags.values[rows], axis=0).sum()
    for row, bag in enumerate(bags.owners):
        swapped = np.append(np.delete(rows, bag), row)
        assert np.ptp(bags.values[swapped], axis=0).sum() >= size - 1e-9


def test_the_rectangle_keeps_the_features_that_discriminate():
    assert set(fitted(APR).model_.scorers[0].features) <= {0, 1}


@pytest.mark.parametrize("wrong", [1, 3, 5])
def test_wrong_positive_labels_do_not_stretch_the_rectangle(wrong):
    bags, labels = planted(0, 60)
    labels[: 2 * wrong : 2] = 1
    assert quick(APR).fit(bags, labels).score(*planted(1, 100)) >= 0.9


@pytest.mark.parametrize("averaged", [False, True])
def test_the_smooth_maximum_is_scipys(averaged):
    scores, offsets = np.array([9000.0, 8990, -3, 1, 2, 7]), np.array([0, 2, 5, 6])
    bags = np.split(scores, offsets[1:-1])
    expected = [4 * special.logsumexp(bag / 4, b=1 / len(bag) if averaged else 1) for bag in bags]
    np.testing.assert_allclose(Pooling(4.0, averaged).pooled(scores, offsets)[0], expected)


def test_the_network_scores_a_bag_of_doubled_rows_the_same():
    bags, _ = planted(1)
    doubled = [np.vstack([bag, bag]) for bag in bags]
    np.testing.assert_allclose(fitted(MINN).decision_function(doubled), fitted(MINN).decision_function(bags))


@each_method
def test_it_finds_the_bags_and_their_witnesses(kind):
    bags, labels = planted(1, 100)
    assert fitted(kind).score(bags, labels) >= 0.85
    keys = np.array([scores.argmax() for scores in fitted(kind).instance_scores(bags)])
    assert (keys[labels == 1] == 0).mean() >= 0.9


@each_method
def test_a_saved_model_scores_the_same(kind, tmp_path):
    bags, _ = planted(1)
    fitted(kind).save(tmp_path / "model.joblib")
    loaded = milcli.load_model(tmp_path / "model.joblib")
    assert type(loaded) is kind
    np.testing.assert_array_equal(loaded.decision_function(bags), fitted(kind).decision_function(bags))


@each_method
def test_a_damaged_state_is_refused(kind):
    (scorer,) = fitted(kind).model_.scorers
    state = scorer.state()
    type(scorer).from_state(state, WIDTH, 1)
    damaged = [(state, WIDTH + 1, 1), (state, WIDTH, 2), (state | {"more": 1}, WIDTH, 1)]
    for name, value in state.items():
        wrong = [None, "text"]
        if isinstance(value, np.ndarray):
            wrong += [value[:0], value[None], value * np.nan, value.astype(bool)]
        damaged += [(state | {name: each}, WIDTH, 1) for each in wrong]
    if kind is APR:
        damaged += [(state | {"features": state["features"] + shift}, WIDTH, 1) for shift in (-WIDTH, WIDTH)]
        damaged.append((state | {"high": state["low"]}, WIDTH, 1))
    for arguments in damaged:
        with pytest.raises(ValueError):
            type(scorer).from_state(*arguments)


@each_method
def test_the_order_of_bags_and_rows_changes_nothing(kind):
    bags, labels = planted(0)
    shuffled = quick(kind).fit([bag[::-1] for bag in bags[::-1]], labels[::-1])
    np.testing.assert_array_equal(shuffled.decision_function(bags), fitted(kind).decision_function(bags))


@each_method
def test_sparse_bags_give_the_model_of_their_dense_copies(kind):
    bags, labels = planted(0)
    bags = [np.where(np.abs(bag) > 1, bag, 0) for bag in bags]
    as_sparse = [sparse.csr_array(bag) for bag in bags]
    expected = quick(kind).fit(bags, labels).decision_function(bags)
    np.testing.assert_allclose(quick(kind).fit(as_sparse, labels).decision_function(as_sparse), expected, atol=1e-6)


@each_method
def test_a_fit_never_sees_the_bags_that_it_holds_out(kind):
    bags, labels = planted(0)
    bags = bags_of(bags).with_columns(label=labels.astype(str).astype(object))
    (method,) = make_methods([kind.name], quick(kind, scale="standard").get_params())
    training_set, target = TrainingSet.of(bags, method), method.target_of(bags)
    y, weights = target.encode(bags)[training_set.order], np.arange(len(bags)) % 4 * 1.0
    prepared = method.prepare(training_set.data, target)
    expected = prepared(y, weights).held_out
    prepared.__self__.values[np.repeat(weights == 0, training_set.data.bags.sizes)] = np.nan
    np.testing.assert_array_equal(prepared(np.where(weights, y, 1 - y), weights).held_out, expected)
    assert expected.shape == (10, 1)


@each_method
def test_balancing_the_classes_is_weighting_the_bags(kind):
    bags, labels = planted(0, 48, classes=3)
    labels = (labels == 1).astype(int)
    balanced = quick(kind, class_weight="balanced").fit(bags, labels).decision_function(bags)
    weighted = quick(kind).fit(bags, labels, sample_weight=np.where(labels, 1.5, 0.75)).decision_function(bags)
    np.testing.assert_allclose(balanced, weighted)


def test_the_heavier_negative_bag_chooses_the_feature():
    values = np.array([[3.0, 3.0, 0.0], [0.0, 3.0, 3.0], [3.0, 0.0, 0.0], [0.0, 0.0, 3.0]])
    negatives = LabelledBags(values, np.arange(5), np.zeros(4, bool), np.array([1.0, 1.0, 0.1, 0.1]))
    bounds = np.full(3, -1.0), np.ones(3)
    assert apr.discriminate(negatives, *bounds).tolist() == [0, 1, 2]
    assert apr.discriminate(replace(negatives, weights=np.array([0.1, 0.1, 1, 1])), *bounds).tolist() == [0, 2]


@each_method
def test_the_heavier_of_two_concepts_wins(kind):
    bags, labels = planted(0, 45, classes=3)
    scores = [
        quick(kind).fit(bags, labels > 0, sample_weight=np.where(labels == light, 0.01, 1)).decision_function(bags)
        for light in (1, 2)
    ]
    lead = [each[labels == 1].mean() - each[labels == 2].mean() for each in scores]
    assert lead[0] < lead[1]


@each_method
def test_many_classes_and_several_labels(kind):
    (bags, labels), (new_bags, new_labels) = planted(0, 60, classes=3), planted(1, 60, classes=3)
    witnessed = new_labels > 0
    predicted = quick(kind).fit(bags, labels).decision_function(new_bags)[:, 1:].argmax(axis=1) + 1
    assert (predicted == new_labels)[witnessed].mean() >= 0.9
    several = quick(kind, task="multi-label").fit(bags, np.eye(3, dtype=int)[labels][:, 1:])
    assert several.score(new_bags, np.eye(3, dtype=int)[new_labels][:, 1:]) >= 0.75


@each_method
def test_it_tunes_and_calibrates(kind):
    bags, labels = planted(0, 20)
    model = quick(kind, tune=True, calibrate=True).fit(bags, labels)
    assert len(model.model_.record.tuning["tried"]) > 1
    assert model.score(bags, labels) >= 0.9


@each_method
def test_awkward_data_gives_finite_scores(kind):
    cases = [
        ([np.array([[0.0]]), np.array([[1.0]])], [0, 1]),
        ([np.array([[0.0, 7.0], [1.0, 7.0]])] * 4, [0, 1, 0, 1]),
        ([1e12 + 1e6 * bag for bag in planted(0, 6)[0]], planted(0, 6)[1]),
    ]
    for (bags, labels), scale in product(cases, ["auto", "none"]):
        model = quick(kind, scale=scale).fit(bags, labels)
        assert np.isfinite(model.decision_function([*bags, bags[0] + 1e9])).all()


@each_method
def test_what_it_cannot_take_is_refused(kind, monkeypatch):
    bags, labels = planted(0)
    with pytest.raises(InputError, match="cannot serve --task regression"):
        kind(task="regression").fit(bags, labels)
    with pytest.raises(InputError, match="--positive-label"):
        kind().fit(bags, np.array(["cat", "dog"])[labels])
    with pytest.raises(InputError, match="without --memory 1M"):
        kind(memory="1k").fit(bags, labels)
    monkeypatch.setattr(baseline, "MOST_VALUES", 100)
    with pytest.raises(InputError, match=f"too large for {kind.name}: .* Use --method trees"):
        kind().fit(bags, labels)


@pytest.mark.parametrize("kind", [milcli.EMDD, milcli.DDSVM])
def test_among_words_the_emptiest_instance_does_not_mislead(kind):
    random, y = np.random.default_rng(0), np.arange(80) % 2
    bags = [np.eye(60)[random.integers(6, 60, 15)] * random.lognormal(-3, 1.2, (15, 1)) for _ in y]
    for number in np.flatnonzero(y):
        bags[number][0, random.integers(6)] = random.uniform(0.5, 1)
    assert kind(scale="none").fit(bags[:50], y[:50]).score(bags[50:], y[50:]) >= 0.8

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import milcli
from benchmarks.planted import planted
from milcli.methods.attention.network import Adam, dropout_mask, first_weights, gradients
from milcli.model.attention import Weights
from tests.helpers import toy


def written_out(weights, bag, mask, network):
    """One network's scores of one bag, from the paper's equations."""
    own = slice(64 * network, 64 * (network + 1))
    hidden = np.maximum(bag @ weights.embedding[:, own] + weights.embedding_bias[own], 0) * mask
    attention = special.softmax(np.tanh(hidden @ weights.gate[network]) @ weights.query[network], axis=0)
    return (attention * (hidden @ weights.head[network])).sum(axis=0) + weights.bias[network, 0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_gradients_match_finite_differences(outputs, form):
    random = np.random.default_rng(0)
    weights = Weights(*(3 * each.astype(float) for each in first_weights(5, 2, outputs, random)))
    values, offsets = random.standard_normal((9, 5)), np.array([0, 4, 5, 9])
    mask, wanted = dropout_mask(9, 2, random), random.standard_normal((3, 1, outputs))

    def loss(weights):
        rows = [slice(*offsets[bag : bag + 2]) for bag in range(3)]
        scores = [
            [written_out(weights, values[own], mask[network, own], network) for network in (0, 1)] for own in rows
        ]
        return ((np.array(scores) - wanted) ** 2).sum() / 2

    gradient, _ = gradients(weights, form(values), offsets, mask, lambda scores: scores - wanted)
    for name, array in weights._asdict().items():
        step = 1e-6 * random.standard_normal(array.shape)
        rise = loss(weights._replace(**{name: array + step})) - loss(weights._replace(**{name: array - step}))
        assert (getattr(gradient, name) * step).sum() == pytest.approx(rise / 2, rel=1e-4), name


def test_adams_first_step_is_the_rate_against_the_gradient():
    weights = first_weights(3, 1, 1, np.random.default_rng(0))
    adam = Adam(weights)
    adam.step(Weights(*(np.full_like(each, -5) for each in weights)), 0.01)
    assert adam.weights.gate == pytest.approx(weights.gate * (1 - 0.01 * 0.01) + 0.01, abs=1e-6)


def test_a_model_scores_by_the_same_equations():
    bags = toy()
    (network,) = milcli.Attention(calibrate=False, epochs=5).fit(bags).model_.scorers
    networks = range(len(network.weights.gate))
    expected = [
        np.mean([written_out(network.weights, network.scaling(bag), 1, each) for each in networks]) for bag in bags
    ]
    assert network.score(bags)[0][:, 0] == pytest.approx(expected, abs=1e-6)


def test_samples_of_large_bags_still_find_a_rare_witness():
    bags, new = planted(24_000, bag_size=400, distance=6), planted(16_000, seed=1, bag_size=400, distance=6)
    assert roc_auc_score(new.labels, milcli.Attention(calibrate=False).fit(bags).decision_function(new)) > 0.85


def sheets_of_digits(count, half):
    """A hundred digits each. Every other sheet has two 9s among them."""
    images, digits = (each[half::2] for each in load_digits(return_X_y=True))
    random, labels = np.random.default_rng(half), np.arange(count) % 2
    nines = [random.choice(images[digits == 9], 2 * label) for label in labels]
    return [np.vstack([own, random.choice(images[digits != 9], 100 - len(own))]) for own in nines], labels


@pytest.mark.parametrize("seed", [0, 2])
def test_finding_a_rare_digit_is_no_matter_of_luck(seed):
    new, labels = sheets_of_digits(200, half=1)
    model = milcli.Attention(seed=seed, calibrate=False).fit(*sheets_of_digits(80, half=0))
    assert roc_auc_score(labels, model.decision_function(new)) > 0.8  # a start that misses it is near 0.5

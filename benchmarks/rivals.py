"""Rivals that share no code with milcli. Each takes lists of matrices, and gives the test bags' scores."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

EPOCHS = 20
MOST_INSTANCES = 10_000


def _summaries(bags):
    """Each feature's mean, minimum, maximum and standard deviation, and the log of the bag's size."""
    return np.array([np.hstack([bag.mean(0), bag.min(0), bag.max(0), bag.std(0), np.log(len(bag))]) for bag in bags])


def summary_forest(bags, y, test_bags):
    forest = RandomForestClassifier(300, random_state=0).fit(_summaries(bags), y)
    return forest.predict_proba(_summaries(test_bags))[:, 1]


def summary_logistic(bags, y, test_bags):
    scaler = StandardScaler().fit(_summaries(bags))
    terms, test_terms = (scaler.transform(_summaries(each)).clip(-5, 5) for each in (bags, test_bags))
    return LogisticRegression(C=min(1, 10 / terms.shape[1]), max_iter=1000).fit(terms, y).decision_function(test_terms)


def instance_forest(bags, y, test_bags):
    """Each instance takes its bag's label, and a bag scores the cubic mean of its instances' probabilities."""
    sizes = np.array([len(bag) for bag in bags])
    rows = np.random.default_rng(0).permutation(sizes.sum())[:MOST_INSTANCES]
    forest = ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0)
    forest.fit(np.vstack(bags)[rows], np.repeat(y, sizes)[rows], np.repeat(1 / sizes, sizes)[rows])
    cubes = forest.predict_proba(np.vstack(test_bags))[:, 1] ** 3
    return np.array([each.mean() for each in np.split(cubes, np.cumsum([len(bag) for bag in test_bags])[:-1])])


def abmil(bags, y, test_bags):
    """torchmil's network of Ilse, Tomczak and Welling, in the usual loop: one whole bag a step."""
    import torch
    from torch import nn
    from torchmil.models import ABMIL

    torch.set_num_threads(1)
    torch.manual_seed(0)
    sample = np.vstack([bag[:200] for bag in bags])
    mean, deviation = sample.mean(0), sample.std(0) + 1e-6
    training, test = (
        [torch.tensor((bag - mean) / deviation, dtype=torch.float32).clamp(-8, 8) for bag in part]
        for part in (bags, test_bags)
    )
    embed = nn.Sequential(nn.Linear(len(mean), 64), nn.ReLU(), nn.Dropout(0.25))
    network = ABMIL(in_shape=(len(mean),), att_dim=32, feat_ext=embed)

    def logits(bag):
        return network(bag[None])[0]

    optimiser = torch.optim.AdamW(network.parameters(), 5e-4, fused=True)
    labels = torch.tensor(y, dtype=torch.float32)
    for _ in range(EPOCHS):
        for bag in torch.randperm(len(training)).tolist():
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits(training[bag]), labels[bag]).backward()
            optimiser.step()
    network.eval()
    with torch.no_grad():
        return np.array([float(logits(bag)) for bag in test])

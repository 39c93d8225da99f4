"""Two rivals that share no code with milcli. Each takes lists of matrices, and gives the test bags' scores."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

EPOCHS = 20


def forest(bags, y, test_bags):
    """A random forest on each feature's mean, minimum, maximum and standard deviation, and the bag's size."""

    def summaries(bags):
        return [np.hstack([bag.mean(0), bag.min(0), bag.max(0), bag.std(0), len(bag)]) for bag in bags]

    return RandomForestClassifier(300, random_state=0).fit(summaries(bags), y).predict_proba(summaries(test_bags))[:, 1]


def torch_attention(bags, y, test_bags):
    """The usual loop for the network of Ilse, Tomczak and Welling: one whole bag a step, in single precision."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    sample = np.vstack([bag[:200] for bag in bags])
    mean, deviation = sample.mean(0), sample.std(0) + 1e-6
    training, test = (
        [torch.tensor((bag - mean) / deviation, dtype=torch.float32).clamp(-8, 8) for bag in part]
        for part in (bags, test_bags)
    )
    embed = nn.Sequential(nn.Linear(len(mean), 64), nn.ReLU(), nn.Dropout(0.25))
    attend = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 1))
    head = nn.Linear(64, 1)
    network = nn.ModuleList([embed, attend, head])

    def logits(bag):
        hidden = embed(bag)
        return head(torch.softmax(attend(hidden), 0).T @ hidden)[0, 0]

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

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

import milcli
from benchmarks import baselines
from benchmarks.planted import planted
from milcli.methods.svm.instance_level import Task
from milcli.methods.svm.smile import Smile, losses
from tests.helpers import toy
from tests.methods.laid_out import prepared

COSTS = {"c1": 3.0, "c2": 2.0, "c3": 1.5, "c4": 4.0}
SIMILARITIES = {
    "gaussian": lambda kernel: np.exp(2 * kernel - 2),
    "laplacian": lambda kernel: np.exp(-np.sqrt(np.abs(2 - 2 * kernel))),
    "cosine": lambda kernel: (1 + kernel) / 2,
}


class Paper:
    """The paper's equations, one instance at a time."""

    def __init__(self, classes=2, count=18, **options):
        options |= COSTS if classes == 2 else {"c1": 3.0, "c2": 2.0, "multiclass": "joint"}
        self.smile, space, targets = prepared(Smile(**options), toy(count, classes, gap=1.5))
        self.ours = self.smile.first_candidates(space, Task(targets, np.ones(count)))
        kernel = rbf_kernel(space.points, gamma=self.smile.base_kernel(space.geometry).gamma)
        self.similar, self.classes = SIMILARITIES[self.smile.similarity](kernel), classes
        self.of = np.repeat(targets, np.diff(space.offsets))
        self.bags = [range(*space.offsets[bag : bag + 2]) for bag in range(count) if classes > 2 or targets[bag]]

    def weight(self, x, k, sets):
        """(4), (6), (7), (32) and (34)."""
        closeness = [self.similar[x, members].mean() for members in sets]
        others = [j for j in range(self.classes) if j != k]
        return sum(closeness[k] + 1 - closeness[j] for j in others) / (self.classes * (self.classes - 1))

    def updated(self, slacks):
        """Algorithm 1's lines 9-21, by working out the whole objective for every option."""
        chosen = self.ours.chosen.tolist()
        for number, bag in enumerate(self.bags):
            trials = [[*chosen[:number], x, *chosen[number + 1 :]] for x in bag]
            chosen = min(trials, key=lambda trial: (self.costs(trial) * slacks).sum())
        return chosen

    def costs(self, chosen):
        negatives = np.flatnonzero(self.of == 0).tolist() if self.classes == 2 else []
        sets = [[x for x in [*chosen, *negatives] if self.of[x] == k] for k in range(self.classes)]
        certain, ambiguous = ([4, 3], [1.5, 2]) if self.classes == 2 else ([3] * 3, [2] * 3)
        return np.array(
            [
                [
                    certain[k] * (self.of[x] == k) if x in sets[self.of[x]] else ambiguous[k] * self.weight(x, k, sets)
                    for k in range(self.classes)
                ]
                for x in range(len(self.of))
            ]
        )


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("classes", [2, 3])
def test_first_candidates_and_weights_follow_the_paper(classes, similarity):
    paper = Paper(classes, similarity=similarity)
    sets = [np.flatnonzero(paper.of == k) for k in range(classes)]
    chosen = [max(bag, key=lambda x: paper.weight(x, paper.of[x], sets)) for bag in paper.bags]
    assert paper.ours.chosen.tolist() == chosen
    assert paper.ours.costs(prune=False) == pytest.approx(paper.costs(chosen), abs=1e-3)


@pytest.mark.parametrize("path", ["exact", "low-rank"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_candidate_update_matches_brute_force(classes, seed, path):
    paper = Paper(classes, init="random", seed=seed, path=path, gamma="3x" if path == "exact" else "0.02x")
    slacks = losses(
        3 * np.random.default_rng(seed).standard_normal((len(paper.of), 1 if classes == 2 else classes + 1))
    )
    chosen = paper.updated(slacks)
    assert paper.ours.update(slacks)
    assert paper.ours.chosen.tolist() == chosen


def test_each_swap_moves_the_weights_that_later_bags_see():
    """With few bags, one candidate is a large part of R(x, Sp), so a stale sum would change some choice."""
    paper, random = Paper(count=8, init="random"), np.random.default_rng(0)
    for _ in range(150):
        slacks = random.exponential(size=(len(paper.of), 2))
        expected = paper.updated(slacks)
        paper.ours.update(slacks)
        assert paper.ours.chosen.tolist() == expected


def test_slacks_are_the_hinges_of_equations_8_and_35():
    assert losses(np.array([[0.25], [-2.0]])).tolist() == [[1.25, 0.75], [0, 3]]
    assert losses(np.array([[3.0, 0.0, 2.0, -1.0]])).tolist() == [[1, 10, 3]]  # the last is the background


def test_pruning_drops_the_weights_below_their_class_mean():
    paper = Paper(3)
    full, pruned = paper.ours.costs(prune=False), paper.ours.costs(prune=True)
    ambiguous = np.setdiff1d(range(len(full)), paper.ours.chosen)
    expected = full.copy()
    expected[ambiguous] *= full[ambiguous] >= full[ambiguous].mean(axis=0)
    assert (expected != full).any()
    assert pruned == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_objective_never_rises(classes):
    """Round by round, without the stopping rule, which would hide a rise."""
    options = {"multiclass": "joint"} if classes > 2 else {}
    smile, space, targets = prepared(Smile(init="random", **options), toy(60, classes))
    candidates = smile.first_candidates(space, Task(targets, np.ones(60)))
    gram, objective = space.basis((smile.base_kernel(space.geometry),)).gram, []
    for _ in range(5):
        solution = gram.solve(smile.dual(candidates))
        objective.append(solution.dual_objective)
        candidates.update(losses(solution.scores))
    assert objective[-1] < 0.98 * objective[0]
    assert np.diff(objective).max() <= 1e-5 * objective[0]


def test_it_stops_at_the_first_gain_under_one_percent():
    objective = milcli.SMILE(init="random", C=8, calibrate=False).fit(toy(200)).model_.record.objective
    gains = -np.diff(objective) / objective[:-1]
    assert len(gains) > 1 and (gains[:-1] > 0.01).all() and 0 <= gains[-1] <= 0.01


@pytest.mark.parametrize("solver", ["decomposition", "osqp"])
def test_a_whole_fit_matches_a_plain_loop_over_libsvm(solver):
    bags, new = toy(50, gap=2), toy(seed=1)
    svc = baselines.smile(list(bags), bags.labels == "1", 0.3, 4, 4)
    ours = milcli.SMILE(gamma=0.3, C=4, scale="none", calibrate=False, solver=solver).fit(bags)
    assert ours.decision_function(new) == pytest.approx(baselines.bag_scores(svc, list(new)), abs=0.01)


def test_a_large_fit_ends_at_the_full_tolerance(monkeypatch):
    bags = toy(120)
    precise = milcli.SMILE(calibrate=False).fit(bags).decision_function(bags)
    monkeypatch.setattr("milcli.methods.svm.smile.SMALL", 10)
    assert milcli.SMILE(calibrate=False).fit(bags).decision_function(bags) == pytest.approx(precise, abs=4e-3)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({}, [8, 8 / 4, 8 / 4, 8 / 2]),
        ({"c1": 2}, [2, 2 / 4, 2 / 4, 2 / 2]),
        ({"C": 3}, [3, 3, 3, 3]),
        ({"C": 3, "c2": "auto", "c4": 5}, [3, 3 / 4, 3, 5]),
    ],
)
def test_default_costs_follow_the_bag_size_and_typed_ones_keep_their_meaning(typed, expected):
    bags = np.random.default_rng(0).standard_normal((10, 4, 3))
    params = milcli.SMILE(calibrate=False, **typed).fit(list(bags), np.arange(10) % 2).model_.record.params
    assert [params[name] for name in COSTS] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [milcli.SMILE, milcli.MKMISVM])
def test_a_few_witnesses_among_hundreds_are_found(kind):
    bags, new = planted(15_000, bag_size=250, distance=5), planted(10_000, seed=1, bag_size=250, distance=5)
    fitted = kind(calibrate=False).fit(bags)
    assert roc_auc_score(new.labels, fitted.decision_function(new)) > 0.95
    assert roc_auc_score(new.instance_labels, np.concatenate(fitted.instance_scores(new))) > 0.99


def test_the_joint_machine_gives_a_shared_background_to_no_class():
    model = milcli.SMILE(multiclass="joint", calibrate=False).fit(toy(45, 3, gap=5)).model_
    new = toy(30, 3, seed=1, gap=5)
    (machine,) = model.scorers
    highest = (machine.score(new)[1] + machine.bias).max(axis=1)
    assert np.quantile(highest[new.instance_labels == "0"], 0.9) < 0 < np.median(highest[new.instance_labels == "1"])


def test_in_large_bags_the_inner_folds_choose_the_start():
    rare = planted(6000, bag_size=150, distance=5)
    assert milcli.SMILE(rank=64).fit(rare).model_.record.params["init"] == "search"

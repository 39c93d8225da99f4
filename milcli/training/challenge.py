"""With many bags, a member is first tried on a sample of them. It gets them all only if it can earn a share."""

from collections.abc import Sequence

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.method import Candidate
from milcli.methods.training_data import affordable_bags
from milcli.training.blending import TELLING, blend_shares
from milcli.training.trials import Problem, Trial, run_trials

TRAINED, TESTED = 1000, 1500  # bags of the sample, in which a rare class is as large as it can be


def challenge(
    candidates: Sequence[Candidate], problem: Problem, leaders: list[Trial], seed: int, deadline: float | None
) -> tuple[list[Candidate], list[Trial]]:
    """The candidates that know something which the leaders do not, and the trials of the others.

    They are admitted one by one, the most useful first, for as long as one improves the blend by more than luck would.
    """
    target, split, strata = problem.target, problem.data.splits[0], problem.target.strata(problem.y)
    trained = affordable_bags(problem.weights * split, strata, TRAINED, seed)
    chosen = np.flatnonzero(trained + affordable_bags(problem.weights * ~split, strata, TESTED, seed))
    data = problem.data.take(chosen).with_splits([split[chosen]])
    sample = Problem(data, target, problem.y[chosen], problem.weights[chosen])
    trials = [Trial.of(candidate, sample, deadline) for candidate in candidates]
    run_trials(sample, {trial: [split[chosen]] for trial in trials})

    tested = ~split[chosen]
    y, weights = sample.y[tested], sample.weights[tested] / sample.weights[tested].mean()

    def calibrated(scores: Array) -> Array:
        return target.calibrate(scores, y, weights, False)(scores)

    def loss_of_blend(members: list[Array]) -> float:
        blended = np.tensordot(blend_shares(target, np.array(members), y, weights), members, 1)
        return float(target.loss(calibrated(blended), y, weights).each.sum())

    members = [calibrated(trial.scores[chosen][tested]) for trial in leaders if trial.in_time]
    waiting = {trial: calibrated(trial.scores[tested]) for trial in trials if trial.in_time}
    admitted = []
    while waiting:
        losses = {trial: loss_of_blend([*members, logits]) for trial, logits in waiting.items()}
        best = min(losses, key=losses.__getitem__)
        if loss_of_blend(members) - losses[best] < TELLING + target.outputs:
            break
        members.append(waiting.pop(best))
        admitted.append(best)
    return [trial.candidate for trial in trials if trial in admitted], [
        trial for trial in trials if trial not in admitted
    ]

"""How well a model finds the positive instances, where their labels are known."""

import numpy as np

from milcli.data.arrays import Array, segment_argmax, segment_max
from milcli.data.bags import Bags
from milcli.data.labels import evident_sign, label_key
from milcli.model.scores import Scores
from milcli.targets import Target
from milcli.targets.metrics import Metrics, auc, mean

UNKNOWN = -1


def instance_metrics(scores: Scores, bags: Bags, y: Array) -> Metrics:
    """Checks scores against instance labels, and key instances in the bags that hold a positive one."""
    target = scores.target
    areas, hits = [], []
    if bags.instance_labels is not None and target.names:
        for name, values, positive in zip(target.output_names, scores.instances.T, target.truth(y).T, strict=True):
            truth = _truth(bags.instance_labels, np.repeat(positive, bags.sizes), target, name)
            known = truth != UNKNOWN
            areas.append(auc(values[known], truth[known] == 1))
            keys = truth[segment_argmax(values, bags.offsets)]
            judged = positive & (segment_max(truth, bags.offsets) == 1) & (keys != UNKNOWN)
            hits += keys[judged].tolist()
    return {"instance_auc": mean(areas), "key_instance_accuracy": mean(hits)}


def _truth(labels: Array, in_such_a_bag: Array, target: Target, name: str) -> Array:
    """1 where an instance is of the class `name`, and 0 where it is not.

    Instances are labelled with the names of the classes, or with yes and no for "of its bag's class".
    """
    spellings = set(labels) - {""}
    signs = {label: evident_sign(label) for label in spellings}
    if None in signs.values() or set(map(label_key, spellings)) == set(map(label_key, target.names)):
        truth = {label: label_key(label) == label_key(name) for label in spellings}
        return np.array([truth.get(label, UNKNOWN) for label in labels], int)
    said = np.array([signs.get(label, UNKNOWN) for label in labels], int)
    return said if target.outputs == 1 else np.where(said == 1, in_such_a_bag, said)

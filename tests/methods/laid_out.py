"""What a method sees of some bags, for tests that look inside it."""

from milcli.training.training_set import TrainingSet


def prepared(machine, bags):
    """The adapted machine, its space, and the bags' classes in that space's order."""
    machine = machine.checked()
    training_set, target = TrainingSet.of(bags, machine), machine.target_of(bags)
    machine = machine.adapted(training_set.data.statistics)
    return machine, machine.prepare(training_set.data, target).__self__.whole, target.encode(bags)[training_set.order]

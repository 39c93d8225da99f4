"""What columns of text, molecules and pictures need once they are read: their checks, and their scaffolds."""

from collections import Counter
from dataclasses import replace

import numpy as np

from milcli.data.dataset import Dataset
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells import texts
from milcli.io.layout import Reading
from milcli.preprocessing.encoders import ENCODERS
from milcli.preprocessing.encoders.chemistry import parent, scaffold

ONE_SERIES = 2 / 3  # of the molecules; a fold that held out a scaffold with more would have little to learn from

_SERVED = {  # by each option: the kinds of column, and what to call them
    "encoder": ({"text", "image"}, "text or pictures"),
    "tile": ({"image"}, "pictures"),
    "molecule_bags": ({"smiles"}, "molecules"),
}


def with_scaffolds(dataset: Dataset, reading: Reading) -> Dataset:
    """A bag has that of its first molecule, which the molecule's salts, stereoisomers and repeats share."""
    column = next((each for each in dataset.columns.values() if each.kind == "smiles"), None)
    if column is None:
        return dataset
    firsts = column.take(dataset.offsets[:-1]).cells()
    scaffolds = texts(scaffold(parent(smiles)) for smiles in firsts)
    ((commonest, count),) = Counter(scaffolds).most_common(1)
    if count <= ONE_SERIES * len(dataset):
        return replace(dataset, scaffolds=scaffolds)
    if reading.use_labels == "required" and reading.schema is None and dataset.groups is None:
        warn(
            f"{dataset.source}: {count} of the {len(dataset)} molecules have the scaffold {quoted(commonest)}, so "
            "folds cannot follow the scaffold. The results hold for this series, and not for new chemistry."
        )
    return dataset


def checked(dataset: Dataset, reading: Reading) -> Dataset:
    """Refuses the bags that cannot be encoded, all at one go; or with --skip-broken leaves them out."""
    kinds = {column.kind for column in dataset.columns.values()}
    for option, (served, what) in _SERVED.items():
        if getattr(reading.layout, option) and not kinds & served:
            flag = option.replace("_", "-")
            raise InputError(f"{dataset.source}: --{flag} is for {what}, and the data has none. Leave it out.")
    faults: dict[int, str] = {}
    for table in filter(None, [dataset, dataset.covariates]):
        for column in table.columns.values():
            for row, cause in ENCODERS[column.kind].faults(column, table).items():
                faults.setdefault(int(table.bag_of(np.array([row]))[0]), f"{table.place(row)}: {cause}.")
    if not faults:
        return dataset
    names, first = dataset.ids[list(faults)].tolist(), next(iter(faults.values()))
    if len(faults) == len(dataset) or not (reading.layout.skip_broken or reading.hints.skip_broken):
        more = f" Nor can {listed(names[1:], 100)} be used." if names[1:] else ""
        raise InputError(f"{first}{more} Correct such bags, or skip them with --skip-broken.")
    warn(f"{dataset.source}: skipped {counted(len(names), 'bag')} that cannot be used: {listed(names, 100)}.")
    return dataset.take(np.setdiff1d(np.arange(len(dataset)), list(faults)))

"""Giving the rows of several files the same features."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from milcli.errors import InputError, listed
from milcli.io.rows import Features, Rows
from milcli.io.stored import is_sparse_batch
from milcli.preprocessing.matching import positions_of, shares_a_name, spread


def like_the_first(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Give all dense rows the features of the first, in its order."""
    names: tuple[str, ...] = ()
    owner = ""
    for rows in batches:
        if is_sparse_batch(rows):
            yield rows
            continue
        if not names:
            names, owner = rows.features.names_or_numbers, rows.place()
        yield rows if rows.features.names == names else _reordered(rows, names, owner)


def _reordered(rows: Rows, names: tuple[str, ...], owner: str) -> Rows:
    own = rows.features
    columns = positions_of(names, own.names, len(own), rows.place(), owner)
    if own.names is None:
        return replace(rows, features=replace(own, names=names))
    if extra := sorted(set(range(len(own))) - set(columns)):
        lacking = listed([own.names[column] for column in extra])
        raise InputError(f"{rows.place()}: {owner} lacks {lacking}. Give both the same features.")
    moved = {column: position for position, column in enumerate(columns)}
    kinds = {moved[column]: kind for column, kind in own.kinds.items()}
    return replace(
        rows,
        values=rows.values.take(columns, axis=1),
        features=Features([own.titles[column] for column in columns], names, kinds),
        words={moved[column]: cells for column, cells in rows.words.items()},
        dates={moved[column]: times for column, times in rows.dates.items()},
    )


def projected(batches: Iterable[Rows], wanted: tuple[str, ...]) -> Iterator[Rows]:
    """Keep only the wanted features of one file's sparse rows. Dense rows have no others in the first place."""
    foreign, shared = None, False
    for rows in batches:
        if is_sparse_batch(rows):
            names = rows.features.names_or_numbers
            if names and not shared:
                foreign = foreign or rows
                shared = shares_a_name(names, wanted)
            rows = replace(rows, values=spread(rows.values, names, wanted), features=Features(wanted, wanted))
        yield rows
    if foreign and not shared:
        raise InputError(
            f"{foreign.place()}: none of {listed(foreign.features.titles, 3)} is a feature of the model. "
            f"Use its names: {listed(wanted, 3)}."
        )

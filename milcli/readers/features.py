"""Matching features between a file and a model, or between one file and another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from milcli.arrays import Matrix, is_sparse
from milcli.bags import numbered_features
from milcli.errors import InputError, warn
from milcli.readers.limits import MAX_FEATURES
from milcli.readers.rows import Rows, counted, listed, quoted


def name_key(name: str) -> str:
    return "".join(name.split()).casefold()


def check_count(count: int, where: str) -> None:
    if count > MAX_FEATURES:
        raise InputError(
            f"{where}: over {MAX_FEATURES:,} columns. Check the line ends, or use sparse JSON-lines."
        )


def choose(
    names: Sequence[str] | None, count: int, wanted: tuple[str, ...] | None, where: str
) -> tuple[list[int], tuple[str, ...] | None]:
    """Which of a file's `count` candidates to read, and their names: the model's if there is one, else all."""
    check_count(count, where)
    if wanted is not None:
        return _match(names, count, wanted, where, "the model"), wanted
    if not count:
        raise InputError(f"{where}: there are no features. Add at least one column of numbers.")
    _refuse_twins(names or (), where)
    return list(range(count)), None if names is None else tuple(names)


def _refuse_twins(names: Iterable[str], where: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{where}: {times} columns are named {quoted(name)}. Rename or remove one.")


def _match(
    names: Sequence[str] | None, count: int, wanted: Sequence[str], where: str, owner: str
) -> list[int]:
    if names is None:
        if count != len(wanted):
            raise InputError(
                f"{where}: {counted(count, 'feature')}, but {owner} has {len(wanted)}. "
                "Give the same features in the same order."
            )
        return list(range(count))
    found = _find(wanted, names, set(wanted))
    missing = [name for name, column in zip(wanted, found, strict=True) if column is None]
    if not missing:
        keys = set(map(name_key, wanted))
        _refuse_twins((name for name in names if name_key(name) in keys), where)
        return [column for column in found if column is not None]
    renamed = len(missing) == count or list(names) == [f"f{number}" for number in range(count)]
    if renamed and tuple(wanted) == numbered_features(count):
        warn(
            f"{where}: the features of {owner} have no names, so {listed(names, 3)} are matched by position."
        )
        return list(range(count))
    raise InputError(
        f"{where}: missing {counted(len(missing), 'feature')} that {owner} has: {listed(missing)}. "
        "Add or rename the columns."
    )


def _find(sought: Sequence[str], names: Sequence[str], reserved: set[str]) -> list[int | None]:
    """Where each name stands: as it is or, if that is unique, in a spelling that is not `reserved`."""
    exact = {name: column for column, name in enumerate(names)}
    if all(name in exact for name in sought):
        return [exact[name] for name in sought]
    spellings = defaultdict(list)
    for name in exact.keys() - reserved:
        spellings[name_key(name)].append(exact[name])
    loose = {key: columns[0] for key, columns in spellings.items() if len(columns) == 1}
    take = loose.pop if reserved else loose.get  # a dense column serves only one feature
    return [exact[name] if name in exact else take(name_key(name), None) for name in sought]


def names_of(rows: Rows) -> tuple[str, ...]:
    return rows.features or numbered_features(rows.values.shape[1])


def spread(rows: Rows, wanted: Sequence[str]) -> Matrix:
    """A sparse matrix with the wanted columns. What it lacks is 0, and what it has besides is dropped."""
    from scipy import sparse

    found = np.array(
        [-1 if column is None else column for column in _find(names_of(rows), wanted, set())], int
    )
    cells = sparse.coo_array(rows.values)
    kept = found[cells.col] >= 0
    where = cells.row[kept], found[cells.col[kept]]
    return sparse.csr_array((cells.data[kept], where), shape=(len(rows), len(wanted)))


def like_the_first(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Give all dense rows the features of the first, in its order."""
    wanted: tuple[str, ...] = ()
    owner = ""
    for rows in batches:
        if is_sparse(rows.values):
            yield rows
            continue
        if not wanted:
            wanted, owner = names_of(rows), rows.place()
        if rows.features != wanted:
            count = rows.values.shape[1]
            columns = _match(rows.features, count, wanted, rows.place(), owner)
            if extra := sorted(set(range(count)) - set(columns)):
                names = listed([names_of(rows)[column] for column in extra])
                raise InputError(f"{rows.place()}: {owner} lacks {names}. Give both the same features.")
            rows = replace(rows, values=rows.values.take(columns, axis=1), features=wanted)
        yield rows


def onto_the_model(batches: Iterable[Rows], wanted: tuple[str, ...]) -> Iterator[Rows]:
    """Give one file's sparse rows the model's features. Dense rows are read with them in the first place."""
    keys: set[str] = set()
    stranger, shared = None, False
    for rows in batches:
        if is_sparse(rows.values):
            keys = keys or set(map(name_key, wanted))
            shared = shared or not keys.isdisjoint(map(name_key, names_of(rows)))
            stranger = stranger or (rows.features and f"{rows.place()}: none of {listed(rows.features, 3)}")
            rows = replace(rows, values=spread(rows, wanted), features=wanted)
        yield rows
    if stranger and not shared:
        raise InputError(
            f"{stranger} is a feature of the model, which has {listed(wanted, 3)}. Use its names."
        )

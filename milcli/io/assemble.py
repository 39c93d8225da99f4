"""Tables and their schema -> `Dataset`. Nothing is guessed here."""

from collections import Counter
from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, first_rows, offsets_of, texts
from milcli.data.dataset import Dataset, rows_of
from milcli.data.fingerprint import cell_digests
from milcli.data.labels import usual_spellings
from milcli.data.schema import TYPED_CUTOFF, Field, Schema
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells.numbers import known
from milcli.io.cohort.cohort import Cohort, labelled_in
from milcli.io.cohort.cutoffs import as_known, by_cutoff, cutoffs_of
from milcli.io.cohort.grouping import check_bags_in_two_files, grouped
from milcli.io.cohort.members import Members
from milcli.io.features import Features
from milcli.io.layout import Reading
from milcli.io.schema.dates import has_cutoffs
from milcli.io.table import Table
from milcli.preprocessing.encoders import ENCODERS
from milcli.preprocessing.encoders.chemistry import MoleculeError, parent, scaffold

ONE_SERIES = 2 / 3  # of the molecules; a fold that held out a scaffold with more would have little to learn from
# For each option of an encoder: the kinds of column that it applies to, and what messages call those.
_ENCODER_OPTIONS = {
    "encoder": (("text", "image"), "text or pictures"),
    "tile": (("image",), "pictures"),
    "molecule_bags": (("smiles",), "SMILES"),
    "language": (("text",), "text"),
}


def assemble(data: Table, table: Table | None, features: Features, reading: Reading) -> Dataset:
    """Sort the rows of `data` into bags, and add what the label table says about each bag."""
    own = grouped(data, reading, table is not None)
    cohort = _cohort(own, table, features, reading)
    cutoffs = cutoffs_of(cohort) if has_cutoffs(data, table, reading) else None
    bags = cohort.bag_table() | {"skipped": cohort.skipped}
    check_bags_in_two_files(own)
    if cutoffs is not None:
        bags |= {"cutoff": cutoffs, "absent": (cohort.data.sizes == 0) & ~cohort.skipped}

    rows, owners = cohort.data.row_numbers, cohort.data.owners
    kept = _kept_rows(cohort, rows, features, cutoffs)
    sizes = np.bincount(owners[kept], minlength=len(cohort.ids))
    bags["empty"] = sizes == 0
    # An empty bag gets one blank row, whose number is -1.
    in_order = np.argsort(np.append(owners[kept], np.flatnonzero(sizes == 0)), kind="stable")
    chosen = np.append(np.flatnonzero(kept), np.full((sizes == 0).sum(), -1))[in_order]  # positions in `rows`
    sorted_rows = np.append(rows, -1)[chosen]
    is_unchanged = np.array_equal(sorted_rows, np.arange(len(data)))
    arranged = features.rows(slice(len(data)) if is_unchanged else sorted_rows, reading, data.is_spooled)

    table_fields = list(table.fields) if table else []
    if reading.layout.cutoff:
        table_fields.append(TYPED_CUTOFF)
    are_files = data.ids is not None and not data.having("bag")
    dataset = Dataset(
        arranged.numbers,
        offsets_of(np.maximum(sizes, 1)),
        {name: column for name, column in bags.items() if column.dtype != bool or column.any()},
        Schema(tuple(data.fields), tuple(table_fields), data.made_with),
        instance_table=rows_of(_instance_table(cohort, bags.get("label"), is_cut=cutoffs is not None), chosen),
        others=cohort.others(),
        source=data.source,
        columns=arranged.columns,
        unmatched=cohort.without_files()
        if are_files and cutoffs is None and reading.use_labels == "required"
        else None,
        late_rows=0 if cutoffs is None else len(np.setdiff1d(rows, rows[kept])),
    )
    if not kept.all():
        cohort = replace(cohort, data=replace(cohort.data, owners=owners[kept], rows=rows[kept]))
    if covariates := cohort.covariates():
        dataset = with_covariates(dataset, covariates, reading)
    _refuse_unused_options(dataset, reading)
    dataset = _without_broken(dataset, reading)
    if not reading.impute:
        refuse_gaps(dataset)
    if cutoffs is not None:
        dataset = as_known(dataset, reading, is_listed=bool(table))
    dataset = _with_structures(dataset)
    return _with_scaffolds(dataset, reading) if reading.needs("group") else dataset


def _kept_rows(cohort: Cohort, rows: Array, features: Features, cutoffs: Array | None) -> Array:
    """A mask of `rows`. It leaves out the rows after a cutoff, and a molecule's replicates."""
    data, owners = cohort.data.table, cohort.data.owners
    if cutoffs is not None:
        kept = features.columns[data.name(data.having("date")[0])].take(rows).cells() <= cutoffs[owners]
        if not kept.any() and cohort.reading.use_labels == "required":
            raise InputError(f"{data.source}: every row has a date after its bag's cutoff. Check the cutoffs.")
        return kept
    if cohort.are_molecules:
        return np.arange(len(rows)) == first_rows(owners, len(cohort.ids))[owners]
    return np.ones(len(rows), bool)


def _cohort(own: Members, table: Table | None, features: Features, reading: Reading) -> Cohort:
    data, columns = own.table, list(features.columns.values())
    firsts = first_rows(own.owners, len(own.ids))[own.owners]
    is_only_smiles = [each.kind for each in columns] == ["smiles"] and not features.numbers.shape[1]
    are_molecules = is_only_smiles and (columns[0].codes == columns[0].codes[firsts]).all()
    listing = Members.listed_in(table, own.ids) if table else None
    cohort = Cohort(own, listing, reading, are_molecules, unread=tuple(own.ids[own.sizes == 0]))
    if has_cutoffs(data, table, reading):
        cohort = by_cutoff(cohort)
        if reading.layout.labelled_only:
            cohort = cohort.only(cohort.is_labelled())
    elif reading.layout.labelled_only:
        if table and (cohort.having(next(iter(reading.outcomes))) is not own or not reading.needs("group")):
            cohort = cohort.only(labelled_in(table, own.ids, reading))
        else:
            cohort = cohort.only(cohort.is_labelled())
    cohort.check_listing()
    return cohort.merged() if reading.layout.merge_groups else cohort


def _instance_table(cohort: Cohort, classes: Array | None, is_cut: bool) -> dict[str, Array]:
    """The line, id, label and coordinates of each row. If cutoffs remove rows, the others keep their positions."""
    bags, data, reading = cohort.data, cohort.data.table, cohort.reading
    lines = data.spans.lines(data.source)
    found = {} if lines is None else {"line": lines[bags.rows]}
    if not reading.details:
        return found
    ids = bags.cells(data.having("instance")[0]).plain() if data.having("instance") else None
    if (ids and any(ids.distinct)) or cohort.parts:
        named = ids.array() if ids else np.full(len(bags.owners), "", object)
        unnamed = np.flatnonzero(named == "")
        named[unnamed] = texts(map(str, _positions((cohort.parts or bags).owners)[unnamed].tolist()))
        found["instance"] = named
    elif is_cut:
        found["instance"] = _positions(bags.owners)
    if cohort.parts:
        found["part"] = cohort.parts.ids[cohort.parts.owners]
        found["instance"] = found["part"] + ":" + found["instance"]
    label_columns = data.having("instance_label")
    if not label_columns and reading.layout.row_labels and not reading.multi_label:
        label_columns = data.having("label")
    if label_columns and reading.needs("instance_label"):
        labels = bags.cells(label_columns[0]).texts.mapped(known)
        if any(labels.distinct):
            known_classes = classes if classes is not None and isinstance(classes[0], str) else ()
            spellings = usual_spellings([*dict.fromkeys(known_classes), *labels.distinct])
            found["instance_label"] = labels.mapped(spellings.__getitem__).array()
    if data.coordinates is not None:
        found["coordinates"] = data.coordinates[bags.rows]
    elif data.having("x") and data.having("y"):
        found["coordinates"] = np.column_stack([bags.cells(data.having(axis)[0]).numbers()[0] for axis in "xy"])
    return found


def _positions(owners: Array) -> Array:
    """The position of each row within its bag."""
    positions = np.empty(len(owners), int)
    sizes = np.bincount(owners)
    positions[np.argsort(owners, kind="stable")] = np.arange(len(owners)) - offsets_of(sizes)[:-1].repeat(sizes)
    return positions


def with_covariates(dataset: Dataset, table: Table, reading: Reading) -> Dataset:
    """Add `table`, which has one row per bag, as the covariates. Its dates count from the cutoffs, or from 1970."""
    features = Features.of(table, reading).rows(slice(len(table)), replace(reading, once=False, memory=np.inf))
    cutoffs = np.zeros(len(dataset), "M8[us]") if dataset.cutoffs is None else dataset.cutoffs
    covariates = Dataset(
        features.numbers,
        np.arange(len(dataset) + 1),
        {"bag": dataset.ids, "cutoff": cutoffs},
        Schema((*table.fields, Field("", "cutoff"))),
        columns=features.columns,
        source=table.source,
    )
    settled = {each.name: each._replace(role="covariate") for each in table.fields}
    schema = dataset.schema.with_roles({each: settled.pop(each.name, each) for each in dataset.schema.covariates})
    return replace(dataset, covariates=covariates, schema=replace(schema, table=(*schema.table, *settled.values())))


def refuse_gaps(dataset: Dataset) -> None:
    for part in filter(None, (dataset.where(~dataset.marked("empty")), dataset.covariates)):
        gaps = {
            name: int(np.isnat(each.cells()).argmax())
            for name, each in part.columns.items()
            if each.kind == "date" and np.isnat(each.cells()).any()
        }
        for rows, values in part.instances.blocks():
            for row, column in zip(*(values != values).nonzero(), strict=True):
                gaps.setdefault(part.numbers[column], rows.start + row)
        if gaps:
            first, *others = sorted(gaps, key=gaps.__getitem__)
            more = f", as are values of {listed(others, 20)}" if others else ""
            raise InputError(
                f"{part.place(gaps[first])}: the value of {quoted(first)} is missing (empty, NA or NaN){more}. "
                "Fill it in, or use --impute to fill such gaps.",
            )


def _refuse_unused_options(dataset: Dataset, reading: Reading) -> None:
    kinds = {column.kind for column in dataset.columns.values()}
    for option, (its_kinds, what) in _ENCODER_OPTIONS.items():
        if getattr(reading.layout, option) and kinds.isdisjoint(its_kinds):
            flag = option.replace("_", "-")
            raise InputError(f"{dataset.source}: --{flag} is for {what}, and the data has none. Leave it out.")


def _without_broken(dataset: Dataset, reading: Reading) -> Dataset:
    """Refuse, in one error, all bags that cannot be encoded. With --skip-broken, skip them instead."""
    faults: dict[int, str] = {}
    skipped, empty = dataset.marked("skipped").copy(), dataset.marked("empty")
    for part in filter(None, (dataset, dataset.covariates)):
        for column in part.columns.values():
            for row, cause in ENCODERS[column.kind].faults(column, part).items():
                bag = int(part.bag_of(np.array([row]))[0])
                is_only_blank = reading.use_labels == "ignored" and not column.distinct[column.codes[row]]
                if empty[bag] and part is dataset:
                    continue
                skipped[bag] = True
                if not is_only_blank and bag not in faults:
                    faults[bag] = f"{part.place(row)}: {cause}."
    names = dataset.ids[list(faults)].tolist()
    if faults and (len(faults) == len(dataset) or not reading.layout.skip_broken):
        more = f" Nor can {listed(names[1:], 100)} be used." if len(names) > 1 else ""
        advice = "Correct such bags, or skip them with --skip-broken."
        raise InputError(f"{next(iter(faults.values()))}{more} {advice}", ["--skip-broken"])
    if names := dataset.ids[skipped & ~dataset.marked("skipped")].tolist():
        warn(f"{dataset.source}: skipped {counted(len(names), 'bag')} that cannot be used: {listed(names, 100)}.")
    dataset = dataset.with_columns(skipped=skipped if skipped.any() else None)
    return dataset if reading.once else dataset.where(~skipped)


def _with_structures(dataset: Dataset) -> Dataset:
    """Add a digest of each bag's molecules. It tells mirror images apart, which have the same features."""
    if all(each.kind != "smiles" for each in dataset.columns.values()):
        return dataset
    rows = cell_digests(dataset, "smiles", _structure)
    return dataset.with_columns(structure=np.add.reduceat(rows, dataset.offsets[:-1]))


def _structure(smiles: str) -> str:
    try:
        return parent(smiles, legacy=False)
    except MoleculeError:  # its bag is skipped
        return ""


def _with_scaffolds(dataset: Dataset, reading: Reading) -> Dataset:
    """Add the scaffold of each bag's first molecule. Salts, stereoisomers and repeats of a molecule share it."""
    column = next((each for each in dataset.columns.values() if each.kind == "smiles"), None)
    if column is None or dataset.marked("skipped").any():
        return dataset
    scaffolds = texts(
        smiles and scaffold(parent(smiles, legacy=False)) for smiles in column.take(dataset.offsets[:-1]).cells()
    )
    commonest, count = Counter(scaffolds).most_common(1)[0]
    if count <= ONE_SERIES * len(dataset):
        return dataset.with_columns(scaffold=scaffolds)
    if reading.use_labels == "required" and reading.schema is None and dataset.groups is None:
        warn(
            f"{dataset.source}: {count} of the {len(dataset)} molecules have the scaffold {quoted(commonest)}, so "
            "folds cannot follow the scaffold. The results hold for this series, and not for new chemistry."
        )
    return dataset

"""What RDKit does to one molecule. Each result is remembered, since every fold asks for it again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from milcli.data.arrays import Array
from milcli.libraries import library

T = TypeVar("T")

LONGEST_SMILES = 2_000  # characters, which is a peptide of a hundred residues
MOST_CONFORMERS = 10
MOST_FLEXIBLE_ATOMS = 100  # the search for conformers takes minutes beyond this
ATTEMPTS = 10  # to place the atoms, for each conformer
STEPS = 200  # of the force field
_SHAPE = ("NPR1", "NPR2", "RadiusOfGyration", "Asphericity", "Eccentricity", "SpherocityIndex", "PBF")
SHAPE_NAMES = (*_SHAPE, *(f"USRCAT{number + 1}" for number in range(60)))
COUNTER_IONS = {  # the usual ones that are large enough to be taken for the drug, without their charges
    "besylate": "OS(=O)(=O)c1ccccc1",
    "camsylate": "CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2",
    "citrate": "OC(=O)CC(O)(CC(O)=O)C(O)=O",
    "dicyclohexylamine": "C1CCCCC1NC1CCCCC1",
    "fumarate and maleate": "OC(=O)C=CC(O)=O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(O)=O",
    "malate": "OC(=O)CC(O)C(O)=O",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "mesylate": "CS(O)(=O)=O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "oxalate": "OC(=O)C(O)=O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(O)=O)cc3ccccc23)c1O",
    "picrate": "Oc1c([N+](=O)[O-])cc([N+](=O)[O-])cc1[N+](=O)[O-]",
    "succinate": "OC(=O)CCC(O)=O",
    "tartrate": "OC(=O)C(O)C(O)C(O)=O",
    "tosylate": "Cc1ccc(cc1)S(O)(=O)=O",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "tromethamine": "NC(CO)(CO)CO",
}


class MoleculeError(Exception):
    """Says what is wrong with a SMILES."""


class Fragment(NamedTuple):
    smiles: str  # with * where a bond was cut
    atoms: tuple[int, ...]  # positions in the molecule


def rdkit(module: str) -> Any:
    return library(f"rdkit.{module}", "Reading molecules", "chem")


def _remembered(work: Callable[[str], T]) -> Callable[[str], T]:
    """Also keeps RDKit from writing to standard error."""

    @wraps(work)
    def quietly(smiles: str) -> T:
        with rdkit("rdBase").BlockLogs():
            return work(smiles)

    return cast(Callable[[str], T], lru_cache(maxsize=1 << 18)(quietly))


@_remembered
def parent(smiles: str) -> str:
    """The canonical SMILES without salts, solvents and the charges that they cause. All else here takes this."""
    chem = rdkit("Chem")
    if not smiles.strip():
        raise MoleculeError("the structure is missing or cannot be read")
    if len(smiles) > LONGEST_SMILES:
        raise MoleculeError(f"the SMILES has over {LONGEST_SMILES:,} characters, which is no small molecule")
    settings = chem.SmilesParserParams()
    settings.parseName, settings.sanitize = False, False  # it would take all that follows a stray space for a name
    molecule = chem.MolFromSmiles(smiles.strip(), settings) if smiles.isascii() else None
    if molecule is None or not molecule.GetNumAtoms():
        raise MoleculeError("the SMILES cannot be parsed")
    if problems := chem.DetectChemistryProblems(molecule):
        raise MoleculeError(f"the structure is not valid ({' '.join(problems[0].Message().split()).rstrip('.')})")
    chem.SanitizeMol(molecule)
    normaliser, uncharger = _standardisers()
    parts = chem.GetMolFrags(normaliser.normalize(chem.RemoveHs(molecule)), asMols=True)
    standard = str(chem.MolToSmiles(max(map(uncharger.uncharge, parts), key=_claim_to_be_the_drug)))
    if chem.MolFromSmiles(standard) is None:
        raise MoleculeError("the structure is not valid")
    return standard


def smiles_of_record(block: str) -> str:
    """The SMILES of a record of an SDF file, which need not be valid; "" if it cannot be read at all."""
    chem = rdkit("Chem")
    with rdkit("rdBase").BlockLogs():
        molecule = chem.MolFromMolBlock(block) or chem.MolFromMolBlock(block, sanitize=False)
        return str(chem.MolToSmiles(molecule)) if molecule else ""


@cache
def _standardisers() -> tuple[Any, Any]:
    tools = rdkit("Chem.MolStandardize.rdMolStandardize")
    return tools.Normalizer(), tools.Uncharger()


def _claim_to_be_the_drug(part: Any) -> tuple[bool, bool, int, str]:
    """Size comes only third, since a counter-ion such as tosylate can be the larger part."""
    smiles = rdkit("Chem").MolToSmiles(part, isomericSmiles=False)
    is_organic = any(atom.GetSymbol() == "C" for atom in part.GetAtoms())
    return is_organic, smiles not in _counter_ions(), part.GetNumHeavyAtoms(), smiles


@cache
def _counter_ions() -> set[str]:
    return set(map(rdkit("Chem").CanonSmiles, COUNTER_IONS.values()))


@_remembered
def scaffold(smiles: str) -> str:
    """Bemis and Murcko's, without stereochemistry. A molecule with no ring is its own."""
    chem = rdkit("Chem")
    molecule = chem.MolFromSmiles(smiles)
    chem.RemoveStereochemistry(molecule)
    return str(rdkit("Chem.Scaffolds.MurckoScaffold").MurckoScaffoldSmiles(mol=molecule) or chem.MolToSmiles(molecule))


@_remembered
def fragments(smiles: str) -> list[Fragment]:
    """The pieces that are left when the bonds that BRICS names are cut."""
    chem = rdkit("Chem")
    molecule = chem.MolFromSmiles(smiles)
    size = molecule.GetNumAtoms()
    bonds = {molecule.GetBondBetweenAtoms(*ends).GetIdx() for ends, _ in rdkit("Chem.BRICS").FindBRICSBonds(molecule)}
    if not bonds:
        return [Fragment(smiles, tuple(range(size)))]
    cut = chem.FragmentOnBonds(molecule, sorted(bonds), dummyLabels=[(0, 0)] * len(bonds))
    return [
        Fragment(chem.MolToSmiles(piece), tuple(atom for atom in atoms if atom < size))
        for piece, atoms in zip(chem.GetMolFrags(cut, asMols=True), chem.GetMolFrags(cut), strict=True)
    ]


def substructures(smiles: str, kinds: Sequence[str], parts: Iterable[Sequence[int]] = ((),)) -> Iterator[list[str]]:
    """For each part, a term for each substructure that is centred on one of its atoms; by default, of the whole.

    They are not folded into a fixed number of bits, so that none collide.
    """
    with rdkit("rdBase").BlockLogs():
        molecule = rdkit("Chem").MolFromSmiles(smiles)
    for atoms in parts:
        terms = []
        for kind in kinds:
            counts = _generators()[kind].GetSparseCountFingerprint(molecule, fromAtoms=atoms)
            for code, times in counts.GetNonzeroElements().items():
                terms += [f"{kind} {code}"] * times
        yield terms


@cache
def _generators() -> dict[str, Any]:
    tools = rdkit("Chem.rdFingerprintGenerator")
    return {
        "ECFP": tools.GetMorganGenerator(radius=2, includeChirality=True),
        "FCFP": tools.GetMorganGenerator(radius=2, atomInvariantsGenerator=tools.GetMorganFeatureAtomInvGen()),
        "pair": tools.GetAtomPairGenerator(),
    }


def shapes(smiles: str) -> Array:
    """One row a conformer, the lowest in energy first: whether it is only the flat drawing, and then `SHAPE_NAMES`.

    The effort is bounded by counts and not by time, so that the result does not depend on the machine's load.
    """
    chem, measures = rdkit("Chem.AllChem"), rdkit("Chem.rdMolDescriptors")
    with rdkit("rdBase").BlockLogs():
        molecule = chem.AddHs(chem.MolFromSmiles(smiles))
        order = _conformers(molecule) if molecule.GetNumHeavyAtoms() <= MOST_FLEXIBLE_ATOMS else []
        flat = not order
        if flat:
            order = [chem.Compute2DCoords(molecule)]
        heavy = chem.RemoveHs(molecule)
        rows = [
            [flat, *(getattr(measures, f"Calc{name}")(heavy, confId=each) for name in _SHAPE)]
            + (measures.GetUSRCAT(heavy, confId=each) if heavy.GetNumAtoms() >= 3 else [0] * 60)
            for each in order
        ]
    return np.nan_to_num(np.array(rows, float))


def _conformers(molecule: Any) -> list[int]:
    chem = rdkit("Chem.AllChem")
    settings = chem.ETKDGv3()
    settings.randomSeed, settings.maxIterations, settings.pruneRmsThresh = 1, ATTEMPTS, 0.5
    for from_random in (False, True):  # one is tried first, since a molecule that fails does so slowly each time
        settings.useRandomCoords = from_random
        if chem.EmbedMolecule(molecule, settings) >= 0:
            found = list(chem.EmbedMultipleConfs(molecule, MOST_CONFORMERS, settings))
            results = chem.MMFFOptimizeMoleculeConfs(molecule, maxIters=STEPS) if found else []
            return [each for _, each in sorted(zip((energy for _, energy in results), found, strict=True))]
    return []

"""What RDKit does to one molecule. With `legacy`, it does what models of format 3 were trained on."""

from collections import Counter
from functools import cache, lru_cache, reduce
from itertools import chain, repeat
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.libraries import library

LONGEST_SMILES = 2_000  # characters, which is a peptide of a hundred residues
MOST_CONFORMERS = 10
MOST_FLEXIBLE_ATOMS = 100  # the search for conformers takes minutes beyond this
ATTEMPTS = 10  # to place the atoms, for each conformer
STEPS = 200  # of the force field
_SHAPE = ("NPR1", "NPR2", "RadiusOfGyration", "Asphericity", "Eccentricity", "SpherocityIndex", "PBF")
SHAPE_NAMES = (*_SHAPE, *(f"USRCAT{number + 1}" for number in range(60)))
NON_METALS = frozenset("* H He B C N O F Ne Si P S Cl Ar As Se Br Kr Te I Xe".split())  # noqa: SIM905
COUNTER_IONS = (  # the usual ones, without their charges. RDKit knows the small ones, and the solvents.
    "OS(=O)(=O)c1ccccc1.Cc1ccc(cc1)S(O)(=O)=O.OS(=O)(=O)c1ccc2ccccc2c1",  # besylate, tosylate, napsylate
    "CS(O)(=O)=O.OS(=O)(=O)C(F)(F)F.CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2",  # mesylate, triflate, camsylate
    "OC(=O)C(O)=O.OC(=O)CCC(O)=O.OC(=O)C=CC(O)=O.OC(=O)C(F)(F)F",  # oxalate, succinate, fumarate, trifluoroacetate
    "OC(=O)CC(O)C(O)=O.OC(=O)C(O)C(O)C(O)=O.OC(=O)CC(O)(CC(O)=O)C(O)=O",  # malate, tartrate, citrate
    "OCC(O)C(O)C(O)C(O)C(O)=O.OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(O)=O)cc3ccccc23)c1O",  # gluconate, pamoate
    "Oc1c([N+](=O)[O-])cc([N+](=O)[O-])cc1[N+](=O)[O-].O[Cl+3]([O-])([O-])[O-].F[B-](F)(F)F.[Cs+]",  # picrate, others
    "C1CCCCC1NC1CCCCC1.CNCC(O)C(O)C(O)C(O)CO.NC(CO)(CO)CO.C[S+](C)[O-]",  # dicyclohexylamine, meglumine, Tris, DMSO
)
_ALL = {"uniquify": False, "maxMatches": 1 << 20}

Term = tuple[str, int]  # a kind of substructure, and its code. Codes are not folded into bits, so none collide.


class MoleculeError(Exception):
    """Says what is wrong with a SMILES."""


class Fragment(NamedTuple):
    smiles: str  # with * where a bond was cut
    atoms: tuple[int, ...]  # positions in the molecule


def rdkit(module: str) -> Any:
    return library(f"rdkit.{module}", "Reading molecules", "chem")


@cache
def _tools() -> Any:
    """The objects of RDKit's that are slow to make."""
    chem, standard = rdkit("Chem"), rdkit("Chem.MolStandardize.rdMolStandardize")
    prints, rules = rdkit("Chem.rdFingerprintGenerator"), list(chain(*rdkit("Chem.BRICS").reactionDefs))
    disconnector = standard.MetalDisconnector()  # it parts any metal from N, O and F, and these from S and halogens
    disconnector.SetMetalNon(chem.MolFromSmarts("[Li,Na,K,Cs,Mg,Ca,Zn]~[#16,Cl,Br,I]"))
    return SimpleNamespace(
        disconnector=disconnector,
        normaliser=standard.Normalizer(),
        uncharger=standard.Uncharger(),
        salt_remover=standard.FragmentRemover(leave_last=False),
        counter_ions=set(map(chem.CanonSmiles, ".".join(COUNTER_IONS).split("."))),
        morgan={
            "ECFP": prints.GetMorganGenerator(radius=2, includeChirality=True),
            "FCFP": prints.GetMorganGenerator(radius=2, atomInvariantsGenerator=prints.GetMorganFeatureAtomInvGen()),
        },
        pairs=prints.GetAtomPairGenerator(),
        charge=chem.MolFromSmarts("[!+0]"),
        brics=[  # for single and for double bonds in chains, the pairs of environments between which they are cut
            (chem.MolFromSmarts(f"[!D1]{bond};!@[!D1]"), [(f"L{a}", f"L{b}") for a, b, kind in rules if kind == bond])
            for bond in "-="
        ],
    )


@lru_cache(maxsize=1 << 18)
def parent(smiles: str, legacy: bool = False) -> str:
    """The canonical SMILES without salts, solvents and the charges that they cause."""
    with rdkit("rdBase").BlockLogs():
        standard = str(rdkit("Chem").MolToSmiles(_standardised(_parsed(smiles), legacy)))
        if standard != smiles and rdkit("Chem").MolFromSmiles(standard) is None:
            raise MoleculeError("the structure is not valid")
    return standard


def without_shape(smiles: str) -> str:
    """Without the coordinates that CXSMILES has between bars."""
    return smiles.partition(" |(")[0]


def _parsed(smiles: str) -> Any:
    chem = rdkit("Chem")
    if not smiles.strip():
        raise MoleculeError("the structure is missing or cannot be read")
    if len(without_shape(smiles)) > LONGEST_SMILES:
        raise MoleculeError(f"the SMILES has over {LONGEST_SMILES:,} characters, which is no small molecule")
    settings = chem.SmilesParserParams()
    settings.parseName = False  # it would take all that follows a stray space for a name
    molecule = chem.MolFromSmiles(smiles.strip(), settings) if smiles.isascii() else None
    if molecule is None or not molecule.GetNumAtoms():
        settings.sanitize = False
        unchecked = chem.MolFromSmiles(smiles.strip(), settings) if smiles.isascii() else None
        if not (problems := unchecked and chem.DetectChemistryProblems(unchecked)):
            raise MoleculeError("the SMILES cannot be parsed")
        raise MoleculeError(f"the structure is not valid ({' '.join(problems[0].Message().split()).rstrip('.')})")
    for atom in molecule.GetAtoms() if ":" in smiles else ():
        atom.SetAtomMapNum(0)
    return molecule


def _standardised(molecule: Any, legacy: bool) -> Any:
    """A mixture keeps each part that is no known salt or solvent, and a metal complex keeps all its ligands."""
    chem, tools = rdkit("Chem"), _tools()
    if not legacy:
        tools.disconnector.DisconnectInPlace(molecule)
    tools.normaliser.normalizeInPlace(molecule)
    if len(chem.GetMolFrags(molecule)) == 1:
        return _uncharged(molecule)
    parts = [_uncharged(part) for part in chem.GetMolFrags(molecule, asMols=True, sanitizeFrags=False)]
    unknown = {
        chem.MolToSmiles(part): part
        for part in parts
        if not _is_counter_ion(part) and tools.salt_remover.remove(part).GetNumAtoms()
    }
    if legacy or not unknown:
        return max(parts, key=_claim_to_be_the_drug)
    has_metal = any(atom.GetSymbol() not in NON_METALS for part in unknown.values() for atom in part.GetAtoms())
    return molecule if has_metal else reduce(chem.CombineMols, unknown.values())


def _uncharged(molecule: Any) -> Any:
    """An aromatic anion, as in ferrocene, is not valid without its charge."""
    if not molecule.HasSubstructMatch(_tools().charge):
        return molecule
    neutral = _tools().uncharger.uncharge(molecule)
    return molecule if rdkit("Chem").SanitizeMol(neutral, catchErrors=True) else neutral


def _is_counter_ion(part: Any) -> bool:
    return rdkit("Chem").MolToSmiles(part, isomericSmiles=False) in _tools().counter_ions


def _claim_to_be_the_drug(part: Any) -> tuple[bool, bool, int, str]:
    """Size comes only third, since a counter-ion such as tosylate can be the larger part."""
    is_organic = any(atom.GetSymbol() == "C" for atom in part.GetAtoms())
    smiles = rdkit("Chem").MolToSmiles(part, isomericSmiles=False)
    return is_organic, not _is_counter_ion(part), part.GetNumHeavyAtoms(), smiles


def smiles_of_record(block: str, keeps_shape: bool) -> str:
    """The SMILES of a record of an SDF file, which need not be valid; "" if it cannot be read at all."""
    chem = rdkit("Chem")
    with rdkit("rdBase").BlockLogs():
        molecule = chem.MolFromMolBlock(block) or chem.MolFromMolBlock(block, sanitize=False)
        if molecule and keeps_shape and molecule.GetConformer().Is3D():
            return str(chem.MolToCXSmiles(molecule, chem.SmilesWriteParams(), chem.CXSmilesFields.CX_COORDS))
        return str(chem.MolToSmiles(molecule)) if molecule else ""


@lru_cache(maxsize=1 << 18)
def scaffold(smiles: str) -> str:
    """Bemis and Murcko's, without stereochemistry. A molecule with no ring is its own."""
    chem, murcko = rdkit("Chem"), rdkit("Chem.Scaffolds.MurckoScaffold")
    with rdkit("rdBase").BlockLogs():
        molecule = chem.MolFromSmiles(smiles)
        chem.RemoveStereochemistry(molecule)
        return str(murcko.MurckoScaffoldSmiles(mol=molecule) or chem.MolToSmiles(molecule))


def fragments(molecule: Any) -> list[Fragment]:
    """The pieces that are left when the bonds that BRICS names are cut."""
    chem, size, bonds = rdkit("Chem"), molecule.GetNumAtoms(), _brics_bonds(molecule)
    cut = chem.FragmentOnBonds(molecule, bonds, dummyLabels=[(0, 0)] * len(bonds)) if bonds else molecule
    pieces = chem.GetMolFrags(cut, asMols=True, sanitizeFrags=False)
    return [
        Fragment(chem.MolToSmiles(piece), tuple(atom for atom in atoms if atom < size))
        for piece, atoms in zip(pieces, chem.GetMolFrags(cut), strict=True)
    ]


def _brics_bonds(molecule: Any) -> list[int]:
    """Those of `FindBRICSBonds`, by its own tables, in half the time: each environment is matched only once."""
    patterns = rdkit("Chem.BRICS").environMatchers.items()
    atoms = {name: {match[0] for match in molecule.GetSubstructMatches(each, **_ALL)} for name, each in patterns}
    bonds = {
        molecule.GetBondBetweenAtoms(begin, end).GetIdx()
        for pattern, rules in _tools().brics
        for begin, end in molecule.GetSubstructMatches(pattern, **_ALL)
        if any(begin in atoms[first] and end in atoms[second] for first, second in rules)
    }
    return sorted(bonds)


def substructures(molecule: Any, pieces: list[Fragment], legacy: bool) -> list[list[Term]]:
    """The terms of the whole molecule, and then for each piece those that are centred on its atoms."""
    pairs = Counter(_tools().pairs.GetSparseCountFingerprint(molecule).GetNonzeroElements())
    terms: list[list[Term]] = [list(zip(repeat("pair"), pairs.elements())), *([] for _ in pieces)]
    for kind, generator in _tools().morgan.items():
        output = rdkit("Chem.rdFingerprintGenerator").AdditionalOutput()
        output.AllocateAtomToBits()
        generator.GetSparseCountFingerprint(molecule, additionalOutput=output)
        codes = output.GetAtomToBits()
        terms[0] += zip(repeat(kind), chain(*codes))
        for own, piece in zip(terms[1:], pieces, strict=True):
            if legacy:  # this counts a substructure that two pieces share in both, and takes five times as long
                counts = generator.GetSparseCountFingerprint(molecule, fromAtoms=piece.atoms).GetNonzeroElements()
                own += zip(repeat(kind), Counter(counts).elements())
            else:
                own += [(kind, code) for atom in piece.atoms for code in codes[atom]]
    return terms


def shapes(smiles: str, legacy: bool) -> Array:
    """One row per conformer, the lowest in energy first: its energy, and then `SHAPE_NAMES`.

    The energy is 0 for a shape that is given, infinite for a flat drawing, and NaN where no force field fits.
    """
    chem, measures = rdkit("Chem.AllChem"), rdkit("Chem.rdMolDescriptors")
    with rdkit("rdBase").BlockLogs():
        molecule, energies = _standardised(_parsed(smiles), legacy), {0: 0.0}
        if legacy or not (molecule.GetNumConformers() and molecule.GetConformer().Is3D()):
            molecule = chem.AddHs(chem.MolFromSmiles(parent(smiles, legacy)))
            energies = _conformers(molecule, legacy) or {chem.Compute2DCoords(molecule): np.inf}
        heavy, order = chem.RemoveHs(molecule), sorted(energies, key=energies.__getitem__)
        rows = [
            [getattr(measures, f"Calc{name}")(heavy, confId=each) for name in _SHAPE]
            + (measures.GetUSRCAT(heavy, confId=each) if heavy.GetNumAtoms() >= 3 else [0] * 60)
            for each in order
        ]
    return np.column_stack([[energies[each] for each in order], np.nan_to_num(rows)])


def _conformers(molecule: Any, legacy: bool) -> dict[int, float]:
    """The energy of each. The effort is bounded by counts, so that the result does not depend on the machine's load."""
    chem = rdkit("Chem.AllChem")
    settings = chem.ETKDGv3()
    settings.randomSeed, settings.maxIterations, settings.pruneRmsThresh = 1, ATTEMPTS, 0.5
    for from_random in (False, True) if molecule.GetNumHeavyAtoms() <= MOST_FLEXIBLE_ATOMS else ():
        settings.useRandomCoords = from_random
        if chem.EmbedMolecule(molecule, settings) >= 0:  # one is tried first, since each failure is slow
            found = list(chem.EmbedMultipleConfs(molecule, MOST_CONFORMERS, settings))
            if found and chem.MMFFHasAllMoleculeParams(molecule):
                results = chem.MMFFOptimizeMoleculeConfs(molecule, maxIters=STEPS)
            elif found and chem.UFFHasAllMoleculeParams(molecule) and not legacy:
                results = chem.UFFOptimizeMoleculeConfs(molecule, maxIters=STEPS)
            else:
                return dict.fromkeys(found, np.nan)
            return {each: energy for each, (_, energy) in zip(found, results, strict=True)}
    return {}

from collections import Counter

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import BRICS, AllChem

from milcli.data.arrays import dense
from milcli.errors import MilWarning
from milcli.preprocessing.encoders import chemistry
from milcli.preprocessing.encoders.chemistry import MoleculeError, fragments, parent, scaffold
from milcli.preprocessing.encoders.molecules import MoleculeEncoder
from tests.encoders.helpers import column, dataset, encoded

pytestmark = pytest.mark.filterwarnings("error")

PARACETAMOL, ASPIRIN = "CC(=O)Nc1ccc(O)cc1", "CC(=O)Oc1ccccc1C(=O)O"


@pytest.mark.parametrize(
    ("written", "standard"),
    [
        ("NCC.Cl", "CCN"),
        ("[Cl-].CC[NH3+].O", "CCN"),
        ("CC[NH3+].Cc1ccc(cc1)S(=O)(=O)[O-]", "CCN"),
        ("CCN.OC(=O)/C=C\\C(O)=O", "CCN"),
        ("OS(=O)(=O)O.CN", "CN"),
        ("[Na+].Cc1ccc(cc1)S(=O)(=O)[O-]", "Cc1ccc(S(=O)(=O)O)cc1"),
        ("C[N+](C)(C)C.[Br-]", "C[N+](C)(C)C"),
        (" C1=CC=CC=C1N(=O)=O ", "O=[N+]([O-])c1ccccc1"),
        ("CC(=O)O[Na]", "CC(=O)O"),
        ("CCCC(=O)O[Ca]OC(=O)CCC", "CCCC(=O)O"),
        ("CCCS[Na]", "CCCS"),
        ("[CH3:1][c:2]1ccccc1", "Cc1ccccc1"),
        ("CCCC[N+](C)(C)C.[O-][Cl+3]([O-])([O-])[O-].CS(C)=O", "CCCC[N+](C)(C)C"),
        ("N[C@@H](C)C(=O)O", "C[C@H](N)C(=O)O"),
    ],
)
def test_a_salt_is_its_parent(written, standard):
    assert parent(written) == Chem.CanonSmiles(standard)


@pytest.mark.parametrize(
    ("smiles", "cause"),
    [
        ("C1CC", "cannot be parsed"),
        ("CC O", "cannot be parsed"),
        ("CC\N{EN DASH}O", "cannot be parsed"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        (" ", "missing"),
        ("|c:1|", "cannot be parsed"),
        ("C" * 100_000, "no small molecule"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_smiles_has_a_cause_and_rdkit_prints_nothing(smiles, cause, capfd):
    with pytest.raises(MoleculeError, match=cause):
        parent(smiles)
    assert not capfd.readouterr().err


def test_mixtures_and_complexes_keep_their_parts_and_are_named():
    diamine = "N[C@@H]1CCCC[C@H]1N"
    oxaliplatin, ferrocene = f"{diamine}.[O-]C(=O)C([O-])=O.[Pt+2]", "[Fe+2].c1cc[cH-]c1.c1cc[cH-]c1"
    assert parent(oxaliplatin) == Chem.CanonSmiles(oxaliplatin) and parent(ferrocene) == Chem.CanonSmiles(ferrocene)
    assert parent("Oc1ccccc1.CCCCN.Cl") == Chem.CanonSmiles("Oc1ccccc1.CCCCN")
    assert parent(oxaliplatin, legacy=True) == Chem.CanonSmiles(diamine)
    data = dataset(
        "smiles", f"{diamine}.Cl.O", oxaliplatin, "Oc1ccccc1.CCCCN", "N.N.Cl[Pt]Cl", ferrocene, "CC(=O)O[Na]"
    )
    with pytest.warns(MilWarning, match=r"mixtures or metal complexes.*: 'b1', 'b2', 'b3', 'b4'\.$"):
        assert not MoleculeEncoder.faults(data.columns["x"], data)
    assert len(encoded(data)) == 6


@pytest.mark.parametrize("smiles", [PARACETAMOL, "COC(C)=O"])
def test_the_terms_of_fragments_are_rdkits(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    pieces, morgan = fragments(molecule), AllChem.GetMorganGenerator(radius=2)
    whole, *parts = chemistry.substructures(molecule, pieces, legacy=False)
    assert Counter(term for part in parts for term in part) == Counter(term for term in whole if term[0] != "pair")
    for piece, terms in zip(pieces, chemistry.substructures(molecule, pieces, legacy=True)[1:], strict=True):
        counts = morgan.GetSparseCountFingerprint(molecule, fromAtoms=piece.atoms).GetNonzeroElements()
        assert Counter(code for kind, code in terms if kind == "ECFP") == counts


def test_a_boronic_acid_is_relaxed_and_what_no_force_field_fits_is_named():
    energies = chemistry.shapes("OB(O)CCCC", legacy=False)[:, 0]
    assert len(energies) > 1 and (np.diff(energies) >= 0).all() and energies[-1] > energies[0] > 0
    with pytest.warns(MilWarning, match=r"no force field .*: 'b1'\.$"):
        encoded(dataset("smiles", "OB(O)C", "CS(F)(F)(F)(F)F"), molecule_bags="conformers")


def test_fragments_are_named_and_share_out_the_atoms():
    found = fragments(molecule := Chem.MolFromSmiles(PARACETAMOL))
    assert [each.smiles for each in found] == ["*C(C)=O", "*N*", "*c1ccc(O)cc1"]
    assert sorted(atom for each in found for atom in each.atoms) == list(range(molecule.GetNumAtoms()))
    assert molecule.GetAtomWithIdx(found[1].atoms[0]).GetSymbol() == "N"
    assert fragments(Chem.MolFromSmiles("c1ccccc1")) == [("c1ccccc1", (0, 1, 2, 3, 4, 5))]


@pytest.mark.parametrize(
    "smiles",
    [ASPIRIN, "CCC=CCSc1ccccn1", "O=C1CCCN1CC1CCOC1", "CNS(=O)(=O)c1ccc(cc1)-n1cccc1", "NC(C1CC1)C(=O)" * 70 + "O"],
)
def test_the_bonds_that_are_cut_are_those_of_brics(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    expected = sorted(molecule.GetBondBetweenAtoms(*ends).GetIdx() for ends, _ in BRICS.FindBRICSBonds(molecule))
    assert chemistry._brics_bonds(molecule) == expected


def test_any_spelling_gives_the_same_bag_and_the_fingerprint_is_rdkits():
    bags = encoded(dataset("smiles", PARACETAMOL, "Cl.C1=CC(O)=CC=C1NC(C)=O", ASPIRIN))
    assert np.array_equal(dense(bags[0]), dense(bags[1]))
    assert list(bags.instance_table["instance"][:6]) == ["*C(C)=O", "*N*", "*c1ccc(O)cc1"] * 2
    counts = AllChem.GetMorganGenerator(radius=2).GetSparseCountFingerprint(Chem.MolFromSmiles(PARACETAMOL))
    row = dict(zip(bags.encoding.covariates.columns, dense(bags.covariates)[0], strict=True))
    expected = {f"x=ECFP {code}": np.log1p(times) for code, times in counts.GetNonzeroElements().items()}
    assert {name: value for name, value in row.items() if "ECFP" in name} == pytest.approx(expected)


def test_analogues_share_a_scaffold_but_chains_do_not():
    assert scaffold(PARACETAMOL) == scaffold(ASPIRIN) == "c1ccccc1"
    assert scaffold("CCO") != scaffold("CCN")
    assert scaffold("C[C@H](N)C(=O)O") == scaffold("C[C@@H](N)C(=O)O")


def test_conformers_have_their_shape_and_are_found_once(monkeypatch):
    data = dataset("smiles", "c1ccccc1", "CCCCCCO", "C1C2CC3CC1CC(C2)C3")
    bags = encoded(data, molecule_bags="conformers")
    assert bags.sizes[0] == 1 < bags.sizes[1] <= chemistry.MOST_CONFORMERS
    assert list(bags.instance_table["instance"][:3]) == ["conformer 1", "conformer 1", "conformer 2"]
    np.testing.assert_allclose([bags[0][0, :2], bags[2][0, :2]], [[0.5, 0.5], [1, 1]], atol=0.01)  # a disc, a ball
    monkeypatch.setattr(chemistry, "_conformers", None)
    assert np.array_equal(encoded(data, molecule_bags="conformers")[1], bags[1])


def test_a_molecule_with_no_conformer_is_kept_and_named():
    """One of the two bridged rings has an end turned inside out, and the chain is too long."""
    data = dataset("smiles", "O", "C[C@]12CC[C@@](O)(C1)C(N)C2", "C[C@]12CC[C@](O)(C1)C(N)C2", "C" * 150)
    with pytest.warns(MilWarning, match=r"no conformer .*: 'b[12]', 'b3'\.$"):
        bags = encoded(data, molecule_bags="conformers")
    assert bags.instance_table["instance"][-1] == "flat"


@pytest.mark.parametrize(
    ("name", "cells", "is_smiles"),
    [
        ("structure", [PARACETAMOL, ASPIRIN, "CCO"], True),
        ("Canonical_SMILES", ["CCO", "CCN", "oops"], True),
        ("smiles", ["often", "never"], False),
        ("code", ["C105", "N17", "S2"], False),
        ("element", ["C", "N", "O", "Cl"], False),
    ],
)
def test_smiles_are_known_by_their_look(name, cells, is_smiles):
    assert MoleculeEncoder.recognises(column(cells, name=name)) is is_smiles

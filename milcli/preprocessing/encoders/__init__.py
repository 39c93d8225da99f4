"""The registry of encoders. A new kind of column is a module here, and an item in `ENCODERS`."""

from milcli.data.dataset import Column
from milcli.preprocessing.encoders.categories import CategoryEncoder
from milcli.preprocessing.encoders.dates import DateEncoder
from milcli.preprocessing.encoders.encoder import Encoded, Encoder
from milcli.preprocessing.encoders.images import ImageEncoder
from milcli.preprocessing.encoders.molecules import MoleculeEncoder
from milcli.preprocessing.encoders.text import TextEncoder

__all__ = ["ENCODERS", "RAW", "Encoded", "Encoder", "kind_of"]

# The first that recognises a column of text gets it.
_ALL: tuple[type[Encoder], ...] = (CategoryEncoder, DateEncoder, MoleculeEncoder, TextEncoder, ImageEncoder)
ENCODERS = {encoder.kind: encoder for encoder in _ALL}
RAW = ("smiles", "text", "image")  # the kinds of which one cell can be a whole bag


def kind_of(column: Column) -> str:
    """What the name and the cells of a column of text show it to be."""
    return next((encoder.kind for encoder in _ALL if encoder.recognises(column)), "category")

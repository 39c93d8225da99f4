"""The registry of encoders. A new kind of column is a module here, and an item in `ENCODERS`."""

from milcli.preprocessing.encoders.categories import CategoryEncoder
from milcli.preprocessing.encoders.dates import DateEncoder
from milcli.preprocessing.encoders.encoder import Encoded, Encoder

__all__ = ["ENCODERS", "Encoded", "Encoder"]

_ALL: tuple[type[Encoder], ...] = (CategoryEncoder, DateEncoder)  # the first that recognises a column of text gets it
ENCODERS = {encoder.kind: encoder for encoder in _ALL}

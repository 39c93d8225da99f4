"""Files, pipes and folders -> `Bags`. Each format yields `Rows`, and `gather` makes bags of them."""

from milcli.readers.layout import Layout, Reading
from milcli.readers.read import read_bags
from milcli.readers.streaming import map_bags

__all__ = ["Layout", "Reading", "map_bags", "read_bags"]

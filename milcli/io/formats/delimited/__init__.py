"""CSV and its relatives, as people save them."""

from milcli.io.formats.delimited.reader import read, read_table

__all__ = ["read", "read_table"]

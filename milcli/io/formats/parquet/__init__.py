"""Parquet, through pyarrow."""

from milcli.io.formats.parquet.reader import is_partition, read, read_table

__all__ = ["is_partition", "read", "read_table"]

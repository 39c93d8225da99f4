"""Weka's ARFF."""

from milcli.io.formats.arff.reader import read

__all__ = ["read"]

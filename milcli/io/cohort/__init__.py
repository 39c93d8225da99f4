"""Rows -> bags: label tables, joins, cutoffs and splits."""

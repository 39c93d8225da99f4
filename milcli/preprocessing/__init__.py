"""From the columns that were read to the numbers that methods learn from."""

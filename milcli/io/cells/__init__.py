"""A column of cells and its kind -> typed values."""

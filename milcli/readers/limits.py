"""Bounds on input, far above real use, so that a damaged file is refused before it fills the memory."""

MAX_LINE = 1 << 26  # characters
MAX_FEATURES = 1_000_000  # of dense input
MAX_MAGNITUDE = 1e100  # sums of squares must stay finite

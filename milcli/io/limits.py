"""Bounds on input, far above real use, so that a damaged file is refused before it fills the memory."""

from milcli.errors import InputError, Place

MAX_LINE = 1 << 26  # characters
MAX_CELL = 1 << 22  # characters, which is a long novel
MAX_JSON_LISTS = 1 << 20  # lists and objects on one line
MAX_JSON_VALUES = 1 << 24  # on one line
MAX_FEATURES = 1_000_000  # of dense input
MAX_MAGNITUDE = 1e100  # sums of squares must stay finite
MAX_EXPANSION = 300  # of a compressed file, past its first `FREE_CLAIM` bytes or values
FREE_CLAIM = 1 << 25
FREE_ROWS = 1 << 21


def check_count(count: int, where: Place | str) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{where}: over {MAX_FEATURES:,} columns. Check the line ends, or use sparse JSON-lines.")


def check_claim(claimed: int, unit: str, size: int, where: str) -> None:
    """Refuse a file of `size` bytes that claims to hold far more than real data could be compressed into it."""
    if claimed > FREE_CLAIM + MAX_EXPANSION * size:
        raise _false_claim(claimed, unit, size, where)


def check_rows(rows: int, size: int, where: str) -> None:
    """Refuse a file that claims more than one row per bit. Real rows differ, and each is costly to read."""
    if rows > FREE_ROWS + 8 * size:
        raise _false_claim(rows, "rows", size, where)


def _false_claim(claimed: int, unit: str, size: int, where: str) -> InputError:
    return InputError(
        f"{where}: a file of {size:,} bytes claims to hold {claimed:,} {unit}. "
        "It is damaged, or nearly all its values are equal. Save it again without compression."
    )


def is_too_much_json(line: str) -> bool:
    if len(line) <= MAX_JSON_LISTS:
        return False
    return line.count("[") + line.count("{") > MAX_JSON_LISTS or line.count(",") > MAX_JSON_VALUES

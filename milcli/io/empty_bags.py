"""Bags with no instances, which are refused unless --skip-empty is given."""

from milcli.errors import InputError, listed, warn
from milcli.io.layout import Reading
from milcli.io.rows import counted


class EmptyBags:
    def __init__(self, reading: Reading) -> None:
        self._may_skip = reading.skip_empty
        self._skipped: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._skipped)

    def skip(self, where: str, refusal: str) -> None:
        if not self._may_skip:
            raise InputError(f"{refusal} Or skip such bags with --skip-empty.") from None
        self._skipped.append(where)

    def warn(self, source: str) -> None:
        if self._skipped:
            count = counted(len(self._skipped), "bag")
            warn(f"{source}: skipped {count} with no instances: {listed(self._skipped, 3)}.")

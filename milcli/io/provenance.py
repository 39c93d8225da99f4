"""What reading knows of bags beyond their values, and only writing them out or splitting them needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from milcli.data.bags import Bags


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TracedBags(Bags):
    """Both mappings go by a bag's id, so that they hold for any view."""

    latest: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by date feature: microseconds since 1970
    merged: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the ids of the bags that were merged

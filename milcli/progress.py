"""Long loops announce themselves here. They show nothing unless the caller has installed a display."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

display: ContextVar[Callable[[Iterable[Any], str, int], Iterable[Any]] | None] = ContextVar("display", default=None)


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    show = display.get()
    return items if show is None or total < 2 else show(items, description, total)

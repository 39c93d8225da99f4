"""Lets long work end early. Its loops call `check_time`, which raises once the time that it was given is over."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class OutOfTime(Exception):
    """The deadline has passed."""


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """The deadline is a `time.time()`, which means the same in every process."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def check_time() -> None:
    deadline = _deadline.get()
    if deadline is not None and time.time() > deadline:
        raise OutOfTime


def in_time(result: T) -> T:
    """For use with `map`."""
    check_time()
    return result

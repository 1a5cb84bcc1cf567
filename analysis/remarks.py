"""How the library tells its caller what it inferred, and what it left out."""

import sys
from collections.abc import Callable

Remark = Callable[[str], None]
"""Called with one sentence or two. Pass a list's `append` to collect them."""


def to_stderr(text: str) -> None:
    """The default: a terminal and a notebook both show it."""
    print(text, file=sys.stderr)


def no_remark(text: str) -> None:
    """Tell nobody."""


def count(number: int, noun: str) -> str:
    """Such as `1 trial` or `1,200 trials`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

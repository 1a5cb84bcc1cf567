"""The one error that stands for a user's mistake, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the file, the place and the cause."""


def suggest(word: str, known: Iterable[object]) -> str:
    """A sentence that offers the known word nearest to a mistyped one, or else all of them."""
    names = {str(name).lower(): str(name) for name in known}
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    return f"Choose from: {', '.join(names.values())}."

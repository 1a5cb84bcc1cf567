"""Names that end up in folder names, tracker messages and spreadsheets."""

import re

from .errors import InputError

_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def check_name(name: str, what: str = "name") -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise InputError(
            f"the {what} {name!r} cannot be used: it must be 1 to 40 of A-Z, a-z, 0-9, - and _, "
            "and begin with a letter or a digit"
        )
    if _WINDOWS_DEVICES.fullmatch(name):
        raise InputError(f"the {what} {name!r} cannot be used: Windows reserves it")
    return name

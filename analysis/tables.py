"""Writing a table as CSV that a spreadsheet, R and huelab itself all read alike."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .errors import InputError

# A spreadsheet runs text that starts like this as a formula, unless it is a plain number.
FORMULA = re.compile(r"(?![+-]?\d+\.?\d*$)\s*[=+\-@]")


def write_csv(frame: pd.DataFrame, path: str | Path | None) -> None:
    """Write to a file, which appears whole or not at all, or with None to standard output.

    Text that would run as a formula gets a leading apostrophe, which `read_table` takes off again.
    """
    safe = frame.rename(columns=_as_text)
    for place, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, safe.iloc[:, place].map(_as_text, na_action="ignore"))
    if path is None:
        safe.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file, such as results.csv.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        safe.to_csv(draft, index=False, lineterminator="\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(out: Path | None, inputs: Iterable[Path]) -> None:
    """Stop before a result would replace an input: a file that was named, or a session's own record."""
    if out is None or not out.exists():
        return
    if out.suffix == ".jsonl" or out.name == "trials.csv" or any(p.exists() and out.samefile(p) for p in inputs):
        raise InputError(f"{out} holds data, and would be written over. Choose another name.")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

"""The base of every table in a study, rig or observer file."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .errors import suggest


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise ValueError(f"unknown key '{key}'. {suggest(key, known)}")


class Schema(BaseModel):
    """Frozen settings, in which an unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            refuse_unknown(table, [field.alias or name for name, field in cls.model_fields.items()])
        return table


_IN_TOML_WORDS = {"tuple_type": "a list", "dict_type": "a table", "model_type": "a table"}
# pydantic adds the alternative that it tried to the path, such as `int` or `tuple[...]`.
_KEY = re.compile(r"(?!constrained-|(bool|int|float|str|Range)$)[\w-]+")


def explain(error: ValidationError) -> str:
    """The first problem, as `the.key: its cause.` Lists count from 1."""
    problem = error.errors()[0]
    keys = [key for key in problem["loc"] if isinstance(key, int) or _KEY.fullmatch(key)]
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        cause = "this key is missing"
    elif problem["type"] != "value_error":
        if wanted := _IN_TOML_WORDS.get(problem["type"]):
            cause = f"Input should be {wanted}"
        cause = f"{cause.replace('Input', 'the value')}, but is {problem['input']!r:.60}"
    return ": ".join(filter(None, [place, cause])) + ("" if cause.endswith((".", "?")) else ".")

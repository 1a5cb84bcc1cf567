"""The base of every table in a study, rig or observer file."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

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

"""The base of every table in a study, rig or observer file."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Frozen settings, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

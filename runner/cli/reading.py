"""The options of every command that reads trials."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...analysis.errors import InputError
from .console import comma_list

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH", help="Folders of sessions, or CSV, TSV, xlsx or MATLAB files.")
]
Unit = Annotated[
    str | None,
    typer.Option(metavar="U", help="degrees, degrees_180, radians or radians_pi, where the data leave it open."),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME",
        help="Name a column that is not recognised, as in response=clicked or non_targets=a,b. Repeatable.",
    ),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet, in a workbook with several.")]
SamePeople = Annotated[bool, typer.Option("--same-people", help="An ID in several files is one person.")]
Simulated = Annotated[bool, typer.Option("--simulated", help="Take the simulated sessions, not the real ones.")]
PoolUncalibrated = Annotated[bool, typer.Option("--pool-uncalibrated", help="Pool calibrated and uncalibrated rigs.")]
KeepWithdrawn = Annotated[bool, typer.Option("--keep-withdrawn", help="Keep withdrawn participants.")]


def reading_options(context: typer.Context) -> dict[str, Any]:
    """Those of the options above that this command has, as keywords for `read_trials`."""
    names = ("unit", "sheet", "same_people", "simulated", "pool_uncalibrated", "keep_withdrawn")
    given = {name: context.params[name] for name in names if name in context.params}
    return given | {"columns": _named_columns(context.params["column"])}


def _named_columns(options: list[str] | None) -> dict[str, list[str]]:
    """The roles and names of `--column`."""
    named = {}
    for option in options or []:
        role, _, names = option.partition("=")
        if not comma_list(names):
            raise InputError(f"--column takes ROLE=NAME, such as response=clicked, and not '{option}'.")
        named[role.strip().lower().replace("-", "_")] = comma_list(names)
    return named

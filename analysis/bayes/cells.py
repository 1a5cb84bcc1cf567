"""From a long table to one value for each participant and cell, or to a message that says what is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, suggest
from .quadrature import Floats

MAX_FACTORS = 4
MAX_CELLS = 2_000
MAX_ROWS = 250_000

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Cells:
    dv: str
    factors: list[str]
    """As the table spells them: within-participant factors, then the between-participant one."""
    levels: list[list[str]]
    """Of each factor, in the order in which the table first has them."""
    y: Floats
    """[participant, *levels of the within-participant factors]"""
    group: NDArray[np.intp] | None


def arrange(frame: pd.DataFrame, dv: str, subject: str, within: Names, between: Names) -> Cells:
    """Check that the table has exactly one number for each participant in each cell, and arrange them."""
    dv, subject = _column(frame, dv), _column(frame, subject)
    within, between = _columns(frame, within), _columns(frame, between)
    factors = within + between
    _check_design(frame, [dv, subject, *factors], len(within), between)

    labels = {name: _labels(frame, name, subject) for name in [subject, *factors]}
    levels = [labels[name][1] for name in factors]
    for name, found in zip(factors, levels, strict=True):
        if len(found) < 2:
            raise InputError(f"'{name}' is {found[0]} in every row. A factor needs two levels or more.")
    if (cells := prod(map(len, levels))) > MAX_CELLS:
        counts = " × ".join(f"{len(labels[name][1])} of '{name}'" for name in factors)
        raise InputError(f"The levels ({counts}) make {cells:,} cells. The limit is {MAX_CELLS:,}.")

    person, people = labels[subject]
    group = _groups(person, people, between[0], *labels[between[0]]) if between else None
    if len(people) < 2:
        raise InputError(f"Participant {people[0]} is the only one. A test needs two or more.")
    grid = _Grid(people, within, levels[: len(within)])
    place = np.ravel_multi_index([labels[name][0] for name in [subject, *within]], grid.shape)
    _check_one_row_a_cell(frame, dv, place, grid)
    y = np.empty(len(frame))
    y[place] = _numbers(frame, dv, place, grid)
    return Cells(dv, factors, levels, y.reshape(grid.shape), group)


@dataclass(frozen=True)
class _Grid:
    """The places that the table must fill: participants by the levels of within-participant factors."""

    people: list[str]
    factors: list[str]
    levels: list[list[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.people), *map(len, self.levels))

    def describe(self, place: int, has: str) -> str:
        person, *cell = np.unravel_index(place, self.shape)
        parts = [f"{f} = {levels[i]}" for f, levels, i in zip(self.factors, self.levels, cell, strict=True)]
        return f"Participant {self.people[person]} has {has}" + (f" for {', '.join(parts)}" if parts else "")


def _column(frame: pd.DataFrame, name: str) -> str:
    found = [c for c in frame.columns if c == name] or [
        c for c in frame.columns if str(c).casefold() == str(name).casefold()
    ]
    if not found:
        raise InputError(f"There is no column '{name}'. {suggest(name, frame.columns)}")
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named '{name}'. Rename all but one.")
    return found[0]


def _columns(frame: pd.DataFrame, names: Names) -> list[str]:
    return [_column(frame, name) for name in ([names] if isinstance(names, str) else names or [])]


def _check_design(frame: pd.DataFrame, columns: list[str], within: int, between: list[str]) -> None:
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"The column '{twice[0]}' is named twice. Each column can play one part.")
    if len(between) > 1:
        raise InputError(
            f"Only one factor can vary between participants, not {len(between)} ({', '.join(between)}). "
            "Join them in one column, or analyse each level of one by itself."
        )
    if within + len(between) > MAX_FACTORS:
        raise InputError(f"There are {within + len(between)} factors. The limit is {MAX_FACTORS}.")
    if frame.empty:
        raise InputError("The table has no rows.")
    if len(frame) > MAX_ROWS:
        raise InputError(
            f"The table has {len(frame):,} rows. The limit is {MAX_ROWS:,}, one for each participant and cell."
        )


def _labels(frame: pd.DataFrame, name: str, subject: str) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's level as a code, and the levels' names."""
    codes, found = pd.factorize(frame[name])
    if (codes < 0).any():
        row = int(codes.argmin())
        whose = "" if name == subject else f" (participant {frame[subject].iloc[row]})"
        raise InputError(f"'{name}' is empty in data row {row + 1}{whose}.")
    return codes, [str(level) for level in found]


def _groups(
    person: NDArray[np.intp], people: list[str], name: str, codes: NDArray[np.intp], levels: list[str]
) -> NDArray[np.intp]:
    """Each participant's group."""
    group = codes[np.unique(person, return_index=True)[1]]
    if (strays := np.flatnonzero(group[person] != codes)).size:
        who, other = person[strays[0]], codes[strays[0]]
        raise InputError(
            f"Participant {people[who]} has both {name} = {levels[group[who]]} and {name} = {levels[other]}. "
            f"If these are two people, give them different IDs. If not, '{name}' is a within-participant factor."
        )
    sizes = np.bincount(group)
    if sizes.min() < 2:
        who = np.flatnonzero(sizes[group] < 2)[0]
        raise InputError(
            f"Participant {people[who]} is alone in {name} = {levels[group[who]]}. Each group needs two or more."
        )
    return group


def _check_one_row_a_cell(frame: pd.DataFrame, dv: str, place: NDArray[np.intp], grid: _Grid) -> None:
    filled, counts = np.unique(place, return_counts=True)
    if counts.max() > 1:
        crowded = filled[counts.argmax()]
        rows = frame[place == crowded]
        differing = [f"'{c}'" for c, values in rows.items() if c != dv and values.nunique(dropna=False) > 1]
        hint = f" They differ in {', '.join(differing[:3])}." if differing else ""
        raise InputError(
            f"{grid.describe(crowded, f'{len(rows)} rows')}.{hint} The test needs one: "
            "remove a repeated row, name a factor that is left out, or average the rows first."
        )
    if missing := prod(grid.shape) - len(filled):
        first = np.count_nonzero(filled == np.arange(len(filled)))
        more = f" ({missing:,} cells are missing in all)" if missing > 1 else ""
        raise InputError(
            f"{grid.describe(first, 'no row')}{more}. Every participant needs every cell: "
            "add the row, or leave the participant out."
        )


def _numbers(frame: pd.DataFrame, dv: str, place: NDArray[np.intp], grid: _Grid) -> Floats:
    values = pd.to_numeric(frame[dv], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        value = frame[dv].iloc[bad[0]]
        has = f"no value of '{dv}'" if pd.isna(value) else f"{dv} = '{value}'"
        raise InputError(f"{grid.describe(place[bad[0]], has)}. Every cell needs a finite number.")
    if values.min() == values.max():
        raise InputError(
            f"{grid.describe(place[0], f'{dv} = {values[0]:g}')}, and so has every participant in every cell. "
            "A constant cannot be tested."
        )
    return values

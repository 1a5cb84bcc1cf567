"""Whether the items of a trial were kept apart, which Bays's (2016) Eq 1 assumes that they were not."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..circular import Floats, Integers, wrap
from .resultants import Mask, Sample, sums

SURPRISE = 14.0  # Independent items fail each test about once in e¹⁴ times, or one in a million.


class Detected(NamedTuple):
    spaced: Mask
    gap: Floats
    """The smallest between two items, in radians."""
    lopsided: Mask
    """Whether the mean cosine is far from 0, if only through a few displays that recur."""


def detect_spacing(sample: Sample, targets: Floats, pools: Iterable[Integers] = ()) -> Detected:
    """Test each cell for items that depend on each other.

    Items are dependent if none lie as close as chance would bring some, or if their mean cosine is not 0.
    A small cell may not show it, so the tests also run on all trials, on each set size, and on each of
    `pools`, which number the cells that belong together (as those of one condition do).
    """
    strata = len(sample.sizes)
    offsets = wrap(sample.non_target_errors - sample.errors[:, None])
    around = np.sort(offsets, axis=1)
    to_target = np.fmin.reduce(np.abs(offsets), axis=1, initial=np.inf)
    between = np.fmin.reduce(np.diff(around, axis=1), axis=1, initial=np.inf)
    across = (
        2 * np.pi - np.fmax.reduce(around, axis=1, initial=-np.inf) + np.fmin.reduce(around, axis=1, initial=np.inf)
    )
    gaps = _least(np.stack([to_target, np.minimum(between, across)]), sample.strata, strata)
    pairs = sample.sizes * np.stack([sample.others, sample.others * (sample.others - 1) / 2])
    # Some studies show everyone the same displays. A display that recurs is no further evidence.
    repeats = sums(_repeats(targets, offsets), sample.strata, strata).real / sample.sizes
    means = sample.means(1)
    cosines = sample.sizes * np.stack([means[2], (means[3] - sample.others) / 2])
    groupings = [np.zeros(strata, dtype=np.intp), sample.others, sample.cell_of, np.arange(strata)]
    dependent, lopsided = np.zeros(strata, dtype=bool), np.zeros(strata, dtype=bool)
    for pool in [*groupings, *(codes[sample.cell_of] for codes in pools)]:
        size = pool.max(initial=0) + 1
        number, gap = sums(pairs, pool, size).real, np.minimum(_least(gaps, pool, size), np.pi)
        empty = np.vstack([number * gap, number.sum(axis=0) * gap.min(axis=0)]) / np.pi
        aligned = np.abs(sums(cosines, pool, size)) ** 2
        evidence = np.vstack([empty, aligned / np.maximum(sums(pairs * repeats, pool, size).real, 1)])
        dependent |= evidence.max(axis=0)[pool] > SURPRISE
        lopsided |= (aligned / np.maximum(number, 1)).max(axis=0)[pool] > SURPRISE
    cells = len(sample.n)
    spaced, skewed = (np.bincount(sample.cell_of, up * sample.others, cells) > 0 for up in (dependent, lopsided))
    return Detected(spaced, _least(gaps, sample.cell_of, cells).min(axis=0), skewed)


def _repeats(targets: Floats, offsets: Floats) -> Integers:
    """How many trials share each trial's items."""
    key = np.zeros(len(targets), dtype=np.int64)
    for angles in (targets, *np.nan_to_num(offsets).T):
        key = key * 1009 + np.rint(np.degrees(angles) + 0.123).astype(np.int64) % 360
    _, display, times = np.unique(key, return_inverse=True, return_counts=True)
    return times[display]


def _least(values: Floats, groups: Integers, size: int) -> Floats:
    least = np.full((len(values), size), np.inf)
    for row, column in zip(least, values, strict=True):
        np.minimum.at(row, groups, column)
    return least

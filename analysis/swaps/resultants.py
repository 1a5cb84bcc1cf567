"""Bays's (2016) non-parametric estimates on plain arrays, for any number of cells at once.

Errors are response minus item, in radians on the full circle. Eq 4 and Eq 9 rest on two mean resultants: that
about the target, and the sum of those about the non-targets. Where items are drawn independently, these are
the error distribution's moment times the chance of a target report, and times the chance of a swap. Where
items are spaced, each leaks into the other, and `unmix` takes that out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..circular import Floats, Integers

Complex = NDArray[np.complex128]
Mask = NDArray[np.bool_]

BOUNDS = (-1.0, 2.0)  # The paper's: bounds of 0 and 1 would bias every mean.
MAX_INFLATION = 20.0  # An estimate is withheld where correcting it would multiply its variance by more.
RIDGE = 1e-6


def terms_of(about_target: Complex, about_others: Complex) -> Complex:
    """What each trial adds to the means that `unmix` takes, given exp(iε) for its target and non-targets."""
    others = about_others.sum(axis=1)
    return np.stack([about_target, others, others * about_target.conj(), others * others.conj()])


def unmix(means: Complex, others: Integers, spaced: Mask) -> tuple[Complex, Complex]:
    """The moment of the error distribution (Eq 9), and the part of it that swaps carry.

    With spacing, the resultant about the target is a + c̄·A, and the mean one about a non-target is c·a + q·A.
    Here a and A are the parts carried by target reports and by swaps, c is the mean of exp(i × the difference
    between target and non-target), and q that between two non-targets, a non-target and itself included.
    Without spacing c is 0, and q is 1 over the number of non-targets.
    """
    k = np.maximum(others, 1)
    target, other = means[0], means[1] / k
    c, q = coupling(means, others, spaced)
    # The ridge keeps the moment where the items coincide at this harmonic, and only its split is lost.
    one, q = 1 + RIDGE * spaced, q + RIDGE * spaced
    determinant = one * q - np.abs(c) ** 2
    swapped = (one * other - c * target) / determinant
    moment = swapped + (q * target - c.conj() * other) / determinant
    moment = np.where((one + q - 2 * c.real) / determinant > MAX_INFLATION * (k + 1), np.nan, moment)
    return moment, np.where(1 / determinant > MAX_INFLATION * k, np.nan, swapped)


def coupling(means: Complex, others: Integers, spaced: Mask) -> tuple[Complex, Floats]:
    """The c and q of `unmix`."""
    k = np.maximum(others, 1)
    return np.where(spaced, means[2] / k, 0), np.where(spaced, means[3].real / k**2, 1 / k)


def weight(part: Complex, moment: Complex) -> Floats:
    """Eq 4: the share of the first moment that a set of items carries, within the paper's bounds."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.clip((part / moment).real, *BOUNDS))


def centred_second(first: Complex, second: Complex) -> Floats:
    """The second moment's component about the mean direction."""
    return np.asarray((second * np.exp(-2j * np.angle(first))).real)


def kurtosis(resultant: Floats, second: Floats) -> Floats:
    """The circular kurtosis, which is near 0 for a narrow von Mises. NaN for a resultant of 1 or more."""
    return np.asarray((second - resultant**4) / np.where(resultant < 1, 1 - resultant, np.nan) ** 2)


def sums(values: NDArray[np.number], groups: Integers, size: int) -> Complex:
    """Each group's total, along the last axis."""
    rows = np.atleast_2d(values)
    totals = [np.bincount(groups, row.real, size) + 1j * np.bincount(groups, row.imag, size) for row in rows]
    return np.reshape(totals, (*values.shape[:-1], size))


class Sample:
    """Trials in cells. Spacing is corrected within each stratum: the trials of one cell and one set size.

    `errors` has no NaN, `non_target_errors` is [trial, non-target] with NaN for an absent item, and `cells`
    numbers each trial's cell from 0. Nothing is corrected until `correct_spacing` is called.
    """

    def __init__(self, errors: Floats, cells: Integers, non_target_errors: Floats, n_cells: int = 0) -> None:
        self.errors, self.cells, self.non_target_errors = errors, cells, non_target_errors
        self.n = np.bincount(cells, minlength=n_cells)
        self.shown = ~np.isnan(non_target_errors)
        width = non_target_errors.shape[1] + 1
        codes, self.strata, self.sizes = np.unique(
            cells * width + self.shown.sum(axis=1), return_inverse=True, return_counts=True
        )
        self.cell_of, self.others = np.divmod(codes, width)
        self.spaced = np.zeros(len(codes), dtype=bool)
        self._means: dict[int, Complex] = {}

    def correct_spacing(self, cells: Mask) -> None:
        """Correct every later estimate of these cells, which `detect_spacing` finds."""
        self.spaced = (self.others > 0) & cells[self.cell_of]

    @cached_property
    def phasors(self) -> tuple[Complex, Complex]:
        """exp(iε) about the target and about each non-target, with 0 for an absent item."""
        others = np.zeros_like(self.non_target_errors, dtype=complex)
        others[self.shown] = np.exp(1j * self.non_target_errors[self.shown])
        return np.exp(1j * self.errors), others

    def terms(self, harmonic: int) -> Complex:
        return terms_of(*(z if harmonic == 1 else z**harmonic for z in self.phasors))

    def means(self, harmonic: int) -> Complex:
        """[term, stratum]."""
        if harmonic not in self._means:
            self._means[harmonic] = sums(self.terms(harmonic), self.strata, len(self.sizes)) / self.sizes
        return self._means[harmonic]

    def by_cell(self, values: NDArray[np.number]) -> Complex:
        """The trial-weighted mean over each cell's strata, and NaN for an empty cell."""
        return sums(values * self.sizes, self.cell_of, len(self.n)) * (1 / np.where(self.n > 0, self.n, np.nan))


@dataclass(frozen=True)
class Estimates:
    """One value for each cell. The second moments are taken about the mean direction."""

    p_swap: Floats
    p_swap_uncorrected: Floats
    moment: Complex
    second: Floats
    raw_resultant: Floats
    raw_second: Floats


def estimate_cells(sample: Sample) -> Estimates:
    """The chance of a swap (Eq 4), and the first two moments without swaps (Eq 9) and with them."""
    first, second = sample.means(1), sample.means(2)
    moment, swapped = map(sample.by_cell, unmix(first, sample.others, sample.spaced))
    target, others = sample.by_cell(first[:2])
    return Estimates(
        p_swap=weight(swapped, moment) + 0.0,
        p_swap_uncorrected=weight(others, target + others) + 0.0,
        moment=moment,
        second=centred_second(moment, sample.by_cell(unmix(second, sample.others, sample.spaced)[0])),
        raw_resultant=np.abs(target),
        raw_second=centred_second(target, sample.by_cell(second[0])),
    )


def subset_weight(sample: Sample, subset: Mask) -> tuple[Floats, Integers]:
    """Eq 4 for the items marked in [trial, item], target first: the mean weight of one, and their number."""
    means, strata = sample.means(1), len(sample.sizes)
    moment, swapped = unmix(means, sample.others, sample.spaced)
    about_target, about_others = sample.phasors
    chosen = subset[:, 1:] & sample.shown
    per_trial = [subset[:, 0], chosen.sum(axis=1), about_target * subset[:, 0], (about_others * chosen).sum(axis=1)]
    targets, others, on_targets, on_others = sums(np.array(per_trial), sample.strata, strata) / sample.sizes
    c, q = coupling(means, sample.others, sample.spaced)
    # The mean cosine between two different non-targets.
    between = np.where(sample.others > 1, (q * sample.others - 1) / np.maximum(sample.others - 1, 1), 0)
    leaked = c * (moment - swapped) + between * swapped
    with np.errstate(invalid="ignore", divide="ignore"):
        part = on_targets - targets * c.conj() * swapped + (on_others - others * leaked) / (1 - between)
        items = sample.by_cell(targets + others).real
        mean = weight(sample.by_cell(part) / np.where(items > 0, items, np.nan), sample.by_cell(moment))
    return mean, np.rint(np.nan_to_num(items) * sample.n).astype(np.intp)

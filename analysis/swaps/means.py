"""Estimates over participants: trial-weighted means, and the growth of swaps with set size (Bays, 2016)."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, stdtr, stdtrit

from ..circular import Floats, Integers


class Mean(NamedTuple):
    mean: Floats
    se: Floats
    people: Floats

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """95%, from Student's t."""
        half = stdtrit(self.people - 1, 0.975) * self.se
        return self.mean - half, self.mean + half

    @property
    def p(self) -> Floats:
        """Two-sided, against a mean of 0."""
        return np.asarray(2 * stdtr(self.people - 1, -np.abs(self.mean) / np.where(self.se > 0, self.se, np.nan)))


def weighted_mean(values: Floats, n: Integers, pools: Integers, size: int) -> Mean:
    """Each pool's mean along the first axis, weighted by trials, as an estimate's variance falls with 1/n.

    A withheld value has no weight. The standard error comes from the spread between people.
    """

    def total(terms: Floats) -> Floats:
        totals = np.zeros((size, *values.shape[1:]))
        np.add.at(totals, pools, terms)
        return totals

    weights = np.where(np.isnan(values), 0.0, n.reshape(-1, *[1] * (values.ndim - 1)))
    known, people = np.nan_to_num(values), total(np.sign(weights))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total(weights * known) / total(weights)
        variance = total((weights * (known - mean[pools])) ** 2) / total(weights) ** 2 * people / (people - 1)
    return Mean(mean, np.sqrt(np.where(people > 1, variance, np.nan)), people)


def cumulative_gamma(non_targets: Floats, shape: Floats | float, scale: Floats | float) -> Floats:
    """Fig 4's curve: no swaps with no non-targets, and only swaps with very many."""
    return np.asarray(gammainc(shape, non_targets / scale))


def fit_growth(non_targets: Floats, p_swap: Floats, n: Floats) -> dict[str, float]:
    """A cumulative gamma and a line through 0, by trial-weighted least squares on each person's estimates.

    `delta_aic` is the line's AIC less the gamma's, so a positive value favours the gamma.
    """
    from scipy.optimize import least_squares

    root = np.sqrt(n / n.mean())

    def residuals(logs: Floats) -> Floats:
        return root * (cumulative_gamma(non_targets, *np.exp(logs)) - p_swap)

    # The curve is flat over most of its parameters' range, so the search starts from the best of a grid.
    bounds = np.log([[0.05, 0.01], [200, 1e6]])
    grid = np.stack(np.meshgrid(*np.linspace(bounds[0], bounds[1], 32)[1:-1].T), axis=-1).reshape(-1, 2)
    start = min(grid, key=lambda logs: np.square(residuals(logs)).sum())
    best = least_squares(residuals, start, bounds=bounds, xtol=1e-12, ftol=1e-12, gtol=1e-12)
    slope = np.sum(n * non_targets * p_swap) / np.sum(n * non_targets**2)
    line = np.square(root * (slope * non_targets - p_swap)).sum()
    shape, scale = np.exp(best.x)
    delta_aic = len(n) * np.log((line + 1e-12) / (2 * best.cost + 1e-12)) - 2
    return {"shape": shape, "scale": scale, "line_slope": slope, "delta_aic": delta_aic if len(n) > 3 else np.nan}

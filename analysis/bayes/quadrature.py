"""Integrals over a variance, by the trapezoid rule on its logarithm.

Given the effects that it governs, every variance of a JZS model has an inverse-gamma posterior of known
shape. So each integrand is a mixture of such densities, and a grid that suits them all suits it too.
"""

from math import ceil, exp, log, log1p, pi, sqrt

import numpy as np

from ..circular import Floats

TOLERANCE = 12.0
"""Each grid leaves an error of about exp(−TOLERANCE), as a share of its integral."""


def log_step(shape: float) -> float:
    """The step in log variance that resolves an inverse-gamma density of this shape."""
    return pi * sqrt(2 / TOLERANCE / (shape + TOLERANCE / 6))


def span(shape: float, least_scale: float, greatest_scale: float) -> tuple[float, float]:
    """The variances between which lie all inverse-gamma densities of this shape and these scales."""
    drop = TOLERANCE / shape
    below = log1p(drop + sqrt(2 * drop))
    above = drop + min(1.0, sqrt(2 * drop))
    return least_scale / shape * exp(-below), greatest_scale / shape * exp(above)


def log_grid(least: float, greatest: float, step: float) -> Floats:
    """Variances from `least` to just past `greatest`, whose logarithms are `step` apart."""
    return least * np.exp(step * np.arange(ceil(log(greatest / least) / step) + 1))


def variance_grid(shape: float, least_scale: float, greatest_scale: float) -> Floats:
    """Nodes for any mixture of inverse-gamma densities of this shape and these scales."""
    return log_grid(*span(shape, least_scale, greatest_scale), log_step(shape))


def log_prior_mass(nodes: Floats, scale: Floats | float) -> Floats:
    """The log mass that inverse-gamma(½, scale/2), the JZS prior, gives each node of a `log_grid`."""
    ratio = scale / nodes
    return 0.5 * (np.log(ratio) - ratio) + log(log(nodes[1] / nodes[0]) / sqrt(2 * pi))


def log_sum(terms: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """log Σ exp(terms). SciPy's `logsumexp` costs several times as much on arrays this small."""
    peak = terms.max(axis, keepdims=True)
    # Terms this far down count for nothing, and underflow is slow.
    shares = np.exp(np.maximum(terms - peak, -100.0))
    return np.log(shares.sum(axis)) + peak.squeeze(axis)

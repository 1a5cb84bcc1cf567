"""The chance of a correct 2-AFC choice. PSI and the final fits share these functions.

Angles are radians on the full circle, and arguments broadcast against each other.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr


def p_correct_async(offset: ArrayLike, kappa: ArrayLike, p_target: ArrayLike) -> NDArray[np.float64]:
    """Tomić et al. (2024), Eq 2: the choice nearer to a von Mises memory, or else a guess."""
    from scipy.stats import vonmises

    half = np.abs(offset) / 2
    remembered = vonmises.cdf(half, kappa) - vonmises.cdf(half - np.pi, kappa)
    return np.asarray(0.5 + np.asarray(p_target) * (remembered - 0.5))


def p_correct_sync(offset: ArrayLike, sigma: ArrayLike) -> NDArray[np.float64]:
    """Tomić et al. (2024), Eqs 5–8: target, probe and foil each seen with Gaussian noise of SD sigma."""
    d = np.abs(offset) / np.asarray(sigma)
    a, b = ndtr(d / np.sqrt(6)), ndtr(d / np.sqrt(2))
    return np.asarray(a * b + (1 - a) * (1 - b))

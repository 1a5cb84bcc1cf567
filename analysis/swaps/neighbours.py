"""How near each non-target stood to the probed item (Bays, 2016, Fig 9)."""

import numpy as np

from ..circular import Floats, Integers, wrap

FARTHEST = 3
SAME_DEG = 0.05


def neighbour_ranks(target_location_deg: Floats, non_target_locations_deg: Floats) -> Integers:
    """[trial, non-target]: 1 for the nearest item shown, 2 for the next, 3 for the rest, 0 if unknown.

    Items at one distance share a rank, and empty places between items do not count.
    """
    distance = np.abs(wrap(non_target_locations_deg - target_location_deg[:, None], 360))
    ranks = (~np.isnan(distance)).astype(np.intp)
    for _ in range(FARTHEST - 1):
        farther = distance > np.fmin.reduce(distance, axis=1, keepdims=True, initial=np.inf) + SAME_DEG
        ranks += farther
        distance = np.where(farther, distance, np.nan)
    return ranks

"""Random streams. Each depends on the seed and its own key alone, so no choice can disturb another."""

import hashlib
import json

import numpy as np


def stream(seed: int, *key: str | int) -> np.random.Generator:
    digest = hashlib.blake2b(json.dumps([seed, *key]).encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))

"""Hashes keys together inside kernels, for tiles, pairs and exploration."""

import numpy as np

from trodden.models.kernel import kernel


@kernel
def mix(first: int, second: int) -> int:
    """Hash two integers, in order, to a non-negative one."""
    bits = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)))


@kernel
def uniform(seed: int, draw: int) -> float:
    """A number from 0 up to 1 that depends only on the seed and on which draw it is."""
    return mix(seed, draw) / 2.0**63

"""The reward that the closed loop earns in the maze, as a share of the exact optimum.

uv run python -m benchmarks.maze
"""

from itertools import pairwise

import numpy as np

from benchmarks.simulation.maze import Maze, earnings
from trodden.models.recommend.config import LearnerConfig

SEEDS = range(10)
VIEWS = (0, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000)
SETTINGS = {
    "default": LearnerConfig(),
    "λ = 0": LearnerConfig(lambda_=0),
    "γ = 0": LearnerConfig(gamma=0),
}


def main():
    stretches = [end - start for start, end in pairwise(VIEWS)]
    for committed in True, False:
        best = Maze(committed=committed).best_return(LearnerConfig().rewards)
        print(f"Committed visitors: {committed}. The optimum is {best:.3f} a visit.")
        print("views  ", *(f"{views:7,}" for views in VIEWS[1:]))
        for name, config in SETTINGS.items():
            runs = [earnings(Maze(seed, committed=committed), config, stretches) for seed in SEEDS]
            print(f"{name:7}", *(f"{it / best:7.3f}" for it in np.mean(runs, axis=0)), flush=True)


if __name__ == "__main__":
    main()

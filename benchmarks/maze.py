"""The reward that the closed loop earns in the maze, as a share of the exact optimum.

uv run python benchmarks/maze.py
"""

from itertools import pairwise

import numpy as np

from trodden.models.evaluation.maze import Maze, earnings
from trodden.models.recommend.rules import Rules

SEEDS = range(10)
VIEWS = (0, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000)
SETTINGS = {"default": Rules(), "λ = 0": Rules(lambda_=0), "γ = 0": Rules(gamma=0)}


def main():
    stretches = [end - start for start, end in pairwise(VIEWS)]
    for committed in True, False:
        best = Maze(committed=committed).best_return(Rules().rewards)
        print(f"Committed visitors: {committed}. The optimum is {best:.3f} a visit.")
        print("views  ", *(f"{views:7,}" for views in VIEWS[1:]))
        for name, rules in SETTINGS.items():
            runs = [earnings(Maze(seed, committed=committed), rules, stretches) for seed in SEEDS]
            print(f"{name:7}", *(f"{it / best:7.3f}" for it in np.mean(runs, axis=0)), flush=True)


if __name__ == "__main__":
    main()

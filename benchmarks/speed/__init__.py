"""Times all that a user waits for, each beside its peer. `python -m benchmarks.speed` runs it."""

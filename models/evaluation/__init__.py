"""Measuring a recommender: the protocol, the baselines and simulated visitors."""

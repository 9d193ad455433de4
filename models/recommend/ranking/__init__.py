"""Ranking: the signals of each candidate, the choice model, and the slate."""

"""Measures how well the learner does, and whether its visitors have changed."""

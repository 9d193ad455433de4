"""Watches what the learner sees: how well it does, and whether its visitors have changed."""

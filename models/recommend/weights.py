"""Lays out the learned weights in one array of fixed-point integers.

Integers add exactly and in any order, so a replica that adds a lesson's changes ends up with
the very same weights as the worker that learned them.
"""

ONE = 1 << 20  # the integer that stands for 1.0

CHOICE_START, CHOICE_SIZE = 0, 1 << 15  # pairs of a weight and its sum of squared gradients
REACH_START, REACH_SIZE = CHOICE_START + CHOICE_SIZE, 1 << 8
VALUE_START, VALUE_SIZE = REACH_START + REACH_SIZE, 1 << 17
WEIGHTS = VALUE_START + VALUE_SIZE

"""Detects shifts in what visitors do. `detector.py` is its entry."""

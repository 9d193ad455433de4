"""Ranks for a request, from a stored state, and changes nothing."""

"""Retrieval: the counts that are kept of the traffic, and the candidates that they suggest."""

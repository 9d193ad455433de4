"""Simulated visitors who react to slates, for the benchmarks and the tests."""

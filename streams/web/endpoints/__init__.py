"""A module for each endpoint of the API."""

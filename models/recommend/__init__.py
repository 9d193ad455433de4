"""The recommender: from a visitor's views to slates, and from what follows to lessons."""

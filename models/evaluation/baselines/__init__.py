"""The recommenders that Trodden is compared with. Each keeps learning, view by view."""

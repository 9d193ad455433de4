"""The recommender. A view moves its `visitor` on, `retrieval` finds candidates, `ranking` makes a
slate of them, and `value` learns what that led to. `step.py` is the entry, and `serving` runs the
same stages without learning."""

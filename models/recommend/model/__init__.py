"""The model as a whole: how it changes, how it is stored, and how it lets deleted items go."""

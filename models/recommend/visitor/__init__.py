"""A visitor: their record, how it is stored, and how each event changes it."""

"""The catalogue in memory: as its topic has it now, and indexed for filters."""

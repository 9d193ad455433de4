"""From a table to a log: checked events, in order of time."""

"""From a table to items, and to an editor's edges."""

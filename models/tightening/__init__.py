"""When to help a searcher narrow a query, after Ricci and Mahmood, and what to offer."""

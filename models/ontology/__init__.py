"""The graph of a site's concepts and items, and how they influence each other."""

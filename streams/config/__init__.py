"""What the environment says: the site, its settings and its secrets."""

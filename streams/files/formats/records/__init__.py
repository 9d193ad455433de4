"""Records with named fields: JSON Lines, XML feeds and trackers' events."""

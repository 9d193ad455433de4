"""The jobs role's periodic work: snapshots, refits, monitoring and purging."""

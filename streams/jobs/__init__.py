"""Work that is not driven by one event: snapshots, replays and catalogue loads."""

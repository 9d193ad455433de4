"""What a worker does with its partitions: fetch, decode, route, learn and commit."""

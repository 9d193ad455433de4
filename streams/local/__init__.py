"""The whole service on one machine, with its own Kafka and Redis."""

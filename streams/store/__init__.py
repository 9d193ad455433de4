"""What Trodden keeps in Kafka and Redis, and how it is read and written."""

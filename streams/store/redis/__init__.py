"""What is kept in Redis, and how it is committed and read."""

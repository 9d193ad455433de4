"""The mathematics of Trodden: no Kafka, Redis, HTTP, files or clock."""

"""Everything that talks: Kafka, Redis, HTTP, files and the command line."""

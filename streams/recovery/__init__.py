"""Makes good, from Kafka, whatever Redis has lost in a restart, a failover or a wipe."""

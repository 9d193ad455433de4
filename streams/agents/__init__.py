"""The worker role: a Faust agent that applies events and publishes slates."""

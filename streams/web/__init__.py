"""The web role: the HTTP API, the dashboard and the demo's shop."""

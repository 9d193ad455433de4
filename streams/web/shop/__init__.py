"""The demo's shop, which uses only the public script and API."""

"""The web role: recommendations and event intake over HTTP."""

"""A web server's requests, read as page views."""

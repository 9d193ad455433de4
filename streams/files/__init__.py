"""Reading the logs and catalogues that users bring."""
